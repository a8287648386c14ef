"""What a path says about a file, and which photo a name in a table or a label's file means.

A name is only ever looked up among the files that were listed. It is never opened, so none reaches
outside the data set.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from itertools import takewhile

from pipeline.data.images import PHOTO_SUFFIXES
from pipeline.data.reading.tables import spelling

type Key = tuple[str, ...]

_SPLIT = r"(train|test|val)(?:ing|id|idation)?"
_IMAGES = r"(?:img|image|photo|picture)s?"
_FORM = r"(?:[-_ ]?(?:highres|lowres|resized?|128|256|512|1024|20\d\d))*"
_SPLIT_FOLDER = re.compile(
    rf"(?:(?:bounding_box|{_IMAGES})[-_ ])?{_SPLIT}(?:[-_ ](?:{_IMAGES}|set|data))?{_FORM}"
)
_PHOTO_FOLDER = re.compile(rf"(?:{_IMAGES}|fash?ion|(?:fashion_|market_)?data(?:set)?){_FORM}")
PARSING_FOLDER = re.compile(
    rf"(?:{_SPLIT}[-_]?)?(?:semantic(?:_merge\d?)?|(?:image[-_]|human[-_])?pars(?:e|ing)s?"
    r"(?:[-_](?:v\d|new|maps?))?|m_lip|spl\d|seg(?:m|s|mentations?)?|labels?)"
)
POSE_FOLDER = re.compile(
    rf"(?:{_SPLIT}[-_])?(?:poses?|keypoints?|joints|annotations?|json|openpose(?:[-_]\w+)?)"
)
# What other pipelines derive from the photos, VITON's garments, and archives' leftovers.
OTHER_FOLDER = re.compile(
    r"(?:train|test)[ke]|cloth|(?:\w+[-_])?masks?|warp[-_].*|.*(?:densepose|agnostic).*|edges?"
    r"|__macosx|@eadir|\$recycle\.bin|#recycle"
)
_TABLE_WORD = "pairs|outfits|annotations?|keypoints|list"
_SPLIT_WORD = re.compile(
    rf"(?<![a-z])(?:{_TABLE_WORD})?{_SPLIT}(?:m_lip|spl\d|{_TABLE_WORD}|(?![a-z]))"
)
_ENDINGS = "|".join(map(re.escape, (*PHOTO_SUFFIXES, ".npy", ".json", ".txt")))
_ENDING = re.compile(rf"(?:{_ENDINGS}|_keypoints(?=\.json)|_(?:parsing|segm)(?=\.)){{1,3}}$")
# WOMEN/Dresses/id_00007132/04_3_back, which PATN flattens to WOMENDressesid0000713204_3back.
_DEEPFASHION = re.compile(r"((?:wo)?men)([a-z_/]{1,40}?)id_?(\d{8})/?(\d\d)_(\d)_?([a-z]{1,20})$")
# DeepFashion's item and colour, or Market-1501's person, where 0000 and -1 stand for nobody.
_OUTFIT = re.compile(r"id_?(\d{8})/?(\d\d)_|(?:^|/)(?!0000)(\d{4})_c\ds\d_")


def folders_of(path: str) -> list[str]:
    return spelling(path).split("/")[:-1]


def photo_split(path: str) -> str | None:
    """From the name of a folder that a photo lies in."""
    return _split(next(filter(None, map(_SPLIT_FOLDER.fullmatch, folders_of(path))), None))


@lru_cache(maxsize=256)
def table_split(path: str) -> str | None:
    """From a word in a table's own name, or else from its folder."""
    return _split(_SPLIT_WORD.search(spelling(path).rpartition("/")[2])) or label_split(path)


def label_split(path: str) -> str | None:
    usual = (folder for folder in folders_of(path) if _is_usual(folder))
    return _split(next(filter(None, map(_SPLIT_WORD.search, usual)), None))


def _split(found: re.Match[str] | None) -> str | None:
    return found[1].replace("val", "validation") if found else None


def outfit_in_name(path: str) -> str | None:
    found = _OUTFIT.search(spelling(path))
    return "".join(found.groups("")) if found else None


@lru_cache(maxsize=4096)
def _is_usual(folder: str) -> bool:
    """Whether it sorts files by their kind or split, and so says nothing of what they show."""
    kinds = (_SPLIT_FOLDER, _PHOTO_FOLDER, PARSING_FOLDER, POSE_FOLDER)
    return folder in ("", ".") or any(kind.fullmatch(folder) for kind in kinds)


def key_of(name: str) -> Key:
    """What all spellings of one photo's name, and of its labels' names, have in common."""
    path = _ENDING.sub("", spelling(name).replace("\\", "/"))
    if found := _DEEPFASHION.search(path):
        return (re.sub("[_/]", "", "".join(found.groups())),)
    *folders, stem = path.split("/")
    return (*(folder for folder in folders if not _is_usual(folder)), stem)


class Index:
    """Finds photos by names that have fewer or more leading folders than their own paths."""

    def __init__(self, paths: Collection[str]) -> None:
        keys = {path: key_of(path) for path in paths}
        levels = zip(*(key[:-1] for key in keys.values()), strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        self.keys = {path: key[shared:] for path, key in keys.items()}
        self.splits = {path: photo_split(path) for path in paths}
        self._folders = {path.rpartition("/")[0] for path in paths}
        self._endings: dict[Key, list[str]] = defaultdict(list)
        for path, key in self.keys.items():
            for start in range(len(key)):
                self._endings[key[start:]].append(path)

    def find(self, name: str, split: str | None = None, beside: str = "") -> list[str]:
        """The photos that a name could mean. `beside` is the path of the table that holds it."""
        if folder := beside.rpartition("/")[0]:
            near = self.find(f"{folder}/{name}", split)
            if near or (folder in self._folders and "/" not in name):
                return near
        key, name = key_of(name), name.replace("\\", "/")
        split = photo_split(name) or split if "/" in name else split
        for start in range(max(0, len(key) - 32), len(key)):
            found = [
                path
                for path in self._endings.get(key[start:], ())[:1000]
                if split is None or self.splits[path] in (split, None)
            ]
            whole = [path for path in found if self.keys[path] == key[start:]]
            # Without this, a missing coat/front.jpg would be taken for hat/front.jpg.
            if found := whole if start else whole or found:
                return _closest(found, name, split, self.splits) if len(found) > 1 else found
        return []


def _closest(
    found: list[str], name: str, split: str | None, splits: dict[str, str | None]
) -> list[str]:
    """Those in the split's own folder, and of these the one spelt just as the name is."""
    found = [path for path in found if split and splits[path] == split] or found
    stem = name.rpartition("/")[2].rpartition(".")[0]
    return [path for path in found if f"/{stem}." in f"/{path}"] or found

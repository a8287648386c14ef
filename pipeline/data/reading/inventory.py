"""Sorts a data set's files into photos, parsing maps, keypoint files and tables."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from pipeline import files
from pipeline.config.data import Data, Files
from pipeline.data.images import is_photo_name
from pipeline.data.reading.keypoints import COLUMNS
from pipeline.data.reading.names import (
    OTHER_FOLDER,
    PARSING_FOLDER,
    POSE_FOLDER,
    folders_of,
    key_of,
    photo_split,
    table_split,
)
from pipeline.data.reading.problems import Findings, counted
from pipeline.data.reading.tables import (
    MOST_TEXT_BYTES,
    Table,
    decode_text,
    find_table,
    spelling,
    split_lines,
)
from pipeline.errors import UserError

# Each kind of table's columns, and the words in a file's name that promise them.
_TABLES = {
    "keypoints": (COLUMNS, "annotation|keypoints"),
    "pairs": (("from", "to"), "pairs"),
    "outfits": (("name", "outfit"), "outfits"),
}
# DeepFashion's and OpenPose's pictures beside the photos, and macOS's and Windows's own.
_DERIVED = re.compile(r"(_segment|_mask|_iuv|_rendered)\.png$|(^|/)(folder|albumart\w*)\.jpg$")
_LIST = re.compile(r".*\.lst|(?:train|test|val)(?:ing|id|idation)?(?:[-_]list)?\.txt")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


@dataclass
class Inventory:
    """Paths are from the data set's folder."""

    photos: list[str] = field(default_factory=list)
    maps: list[str] = field(default_factory=list)
    poses: list[str] = field(default_factory=list)  # JSON and text files that may hold joints
    lists: dict[str, list[str]] = field(default_factory=dict)  # the lines of each .lst file
    tables: dict[str, list[Table]] = field(default_factory=lambda: defaultdict(list))

    def without_photos(self, root: str) -> str:
        kinds = {
            "table": sum(map(len, self.tables.values())),
            "list": len(self.lists),
            "keypoint file": len(self.poses),
            "parsing map": len(self.maps),
        }
        held = ", ".join(counted(count, kind) for kind, count in kinds.items() if count)
        return (
            f"{root} holds no photos{f', only {held}' if held else ''}. Put or link the photos "
            "there, unpacked, or set data.path to a folder that holds both them and their labels."
        )


def take_inventory(settings: Data, findings: Findings) -> Inventory:
    if not files.is_folder(settings.path):
        fix = " Unpack it, and give the folder." if files.is_file(settings.path) else ""
        raise UserError(f"There is no folder {settings.path}.{fix}")
    # Excel's lock on an open file has that file's name after ~$.
    paths = [path for path in files.tree(settings.path) if "/~$" not in f"/{path}"]
    found, ignored = Inventory(), Counter[str]()
    stems = {spelling(path).rpartition(".")[0] for path in paths if is_photo_name(path)}
    chosen = {
        key: _chosen(paths, key, settings) for key in ("photos", "pairs", "keypoints", "parsing")
    }
    for path in paths:
        name, folders = spelling(path), folders_of(path)
        image = is_photo_name(name)
        allowed = {key for key, own in chosen.items() if own is None or path in own}
        named = {key for key in allowed if chosen[key] is not None}
        if (image or name.endswith(".npy")) and "parsing" in named:
            found.maps.append(path)
        elif image and "photos" in named and not _is_map(name, folders):
            found.photos.append(path)
        elif not named and any(map(OTHER_FOLDER.fullmatch, folders)):
            ignored[path.rpartition("/")[0]] += image
        elif (image or name.endswith(".npy")) and _is_map(name, folders):
            found.maps += [path] * ("parsing" in allowed)
        elif image and "photos" in allowed:
            if any(map(POSE_FOLDER.fullmatch, folders)) or _DERIVED.search(name):
                ignored[path.partition("/")[0]] += 1
            else:
                found.photos.append(path)
        elif _is_table(name, stems) or "pairs" in named:
            with findings.catching("unusable"):
                _add_table(path, settings.path, allowed, found, findings)
        elif name.endswith((".json", ".txt")) and "keypoints" in allowed:
            found.poses.append(path)
    if ignored := +ignored:
        tops = sorted({folder.partition("/")[0] for folder in ignored})
        findings.notes.append(
            f"Ignored {counted(ignored.total(), 'picture')} in {', '.join(tops[:5])}, as masks, "
            "garments or drawings. To read them as photos, name their folder in data.photos."
        )
    _refuse_workbooks([p for p in paths if p.lower().endswith(_WORKBOOKS)], found, findings)
    found.photos = _without_copies(found.photos, findings)
    return found


def _chosen(paths: list[str], key: str, settings: Data) -> set[str] | None:
    """The files that a setting names. None leaves the choice to their names."""
    value: Files = getattr(settings, key)
    if value in ("auto", "none"):
        return None if value == "auto" else set()
    chosen = set()
    for pattern in [value] if isinstance(value, str) else value:
        own = spelling(pattern).replace("\\", "/").removeprefix(spelling(f"{settings.path}/"))
        own = own.removeprefix("./").rstrip("/")
        matched = {path for path in paths if _matches(spelling(path), own)}
        if not matched:
            raise UserError(
                f"data.{key}: nothing in {settings.path} matches {pattern}. Give a path from there."
            )
        chosen |= matched
    return chosen


def _matches(path: str, pattern: str) -> bool:
    return f"{path}/".startswith(f"{pattern}/") or fnmatchcase(f"{path}/", f"{pattern}/*")


def _is_map(name: str, folders: list[str]) -> bool:
    return name.endswith(("_parsing.png", "_segm.png")) or any(
        map(PARSING_FOLDER.fullmatch, folders)
    )


def _is_table(name: str, photo_stems: set[str]) -> bool:
    """Excel's "Unicode Text" ends in .txt, as do the poses and captions of single photos."""
    alone = name.endswith(".txt") and "/" not in name and name[:-4] not in photo_stems
    return alone or name.endswith((".csv", ".tsv", ".lst", "pairs.txt"))


def _promised(path: str) -> str | None:
    name = spelling(path).rpartition("/")[2]
    return next((kind for kind, (_, words) in _TABLES.items() if re.search(words, name)), None)


def _add_table(
    path: str, root: str, allowed: set[str], found: Inventory, findings: Findings
) -> None:
    name, promised = spelling(path).rpartition("/")[2], _promised(path)
    allowed, is_list = {*allowed, "outfits"}, _LIST.fullmatch(name)
    if promised and promised not in allowed:
        return
    try:
        content = files.read_at_most(f"{root}/{path}", MOST_TEXT_BYTES)
        # A table that is none of ours may be in any encoding, and its header tells.
        lines = split_lines(decode_text(content, path, "replace"), path)
    except UserError as error:
        if promised or is_list:
            raise
        findings.notes.append(f"Ignored a table: {error}")
        return
    tables = {kind: find_table(lines, path, columns) for kind, (columns, _) in _TABLES.items()}
    if promised or is_list or any(tables.values()):
        decode_text(content, path)
    if any(tables.values()):
        for kind, table in tables.items():
            found.tables[kind] += [table] if table and kind in allowed else []
    elif is_list:
        found.lists |= {path: lines} if table_split(path) else {}
    elif name.endswith(".txt") and promised == "pairs":
        # NTED's: a target and its sources. VITON's hold a person and a garment, with no comma.
        if "," in lines[0]:
            found.tables["pairs"].append(Table(path, lines, 0, ",", []))
    elif promised:
        raise UserError(f"{path} has no header with the columns {', '.join(_TABLES[promised][0])}.")
    elif name.endswith(".txt"):
        found.poses += [path] * ("keypoints" in allowed)
    else:
        findings.notes.append(
            f"Ignored {path}. Its columns are not from and to, photo and outfit, or name, "
            "keypoints_y and keypoints_x."
        )


def _refuse_workbooks(paths: list[str], found: Inventory, findings: Findings) -> None:
    """Unless it has been exported, one that is named for a table cannot be passed over."""
    for path in paths:
        advice = f"{path} is a workbook, which is not read. Save it as CSV UTF-8."
        if (kind := _promised(path)) and not found.tables[kind]:
            findings.add("unusable", advice)
        elif not found.tables["pairs"] and not found.tables["outfits"]:
            findings.notes.append(advice)


def _without_copies(photos: list[str], findings: Findings) -> list[str]:
    """A photo once, although a download lies beside the folders that were made from it."""
    keys = {path: (photo_split(path), key_of(path)) for path in photos}
    in_splits = {key for split, key in keys.values() if split}
    kept, stems, twins = [], dict[str, str](), dict[object, str]()
    copies: list[tuple[str, str]] = []
    # A PNG comes last, since beside a JPEG it may be that photo's mask.
    for path in sorted(photos, key=lambda path: path.lower().endswith(".png")):
        split, key = keys[path]
        if not split and key in in_splits:
            continue
        if (first := stems.setdefault(path.rpartition(".")[0], path)) != path:
            maps = " If such files are parsing maps, set data.parsing to '*.png'."
            left_out = f"{path} has the name of {first}, and is left out."
            findings.add("duplicate", left_out + maps * path.lower().endswith(".png"))
            continue
        if folders_of(twin := twins.setdefault(keys[path], path)) != folders_of(path):
            copies.append((twin, path))
        kept.append(path)
    if len(copies) > len(kept) / 10:
        raise UserError(
            f"{counted(len(copies), 'photo')} come twice, such as {' and '.join(copies[0])}. "
            "Set data.photos to the folder, or the list of folders, to use."
        )
    if left := len(photos) - len(kept) - len(findings.of("duplicate")):
        findings.notes.append(
            f"Ignored {counted(left, 'photo')} whose copies lie in the splits' folders."
        )
    return sorted(kept)

"""Sorts a data set's files into photos, parsing maps, keypoint files and tables."""

import re
from collections import Counter
from fnmatch import fnmatchcase

from pipeline import files
from pipeline.config.data import Data, Files
from pipeline.data.images import is_photo_name
from pipeline.data.reading.inventory import Inventory
from pipeline.data.reading.names import (
    OTHER_FOLDER,
    PARSING_FOLDER,
    POSE_FOLDER,
    folders_of,
    key_of,
    photo_split,
)
from pipeline.data.reading.problems import Findings, counted
from pipeline.data.reading.table_files import add_table, is_table, refuse_workbooks
from pipeline.data.reading.tables import spelling
from pipeline.errors import UserError

# DeepFashion's and OpenPose's pictures beside the photos, and macOS's and Windows's own.
_DERIVED = re.compile(r"(_segment|_mask|_iuv|_rendered)\.png$|(^|/)(folder|albumart\w*)\.jpg$")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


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
        elif is_table(name, stems) or "pairs" in named:
            with findings.catching("unusable"):
                add_table(path, settings.path, allowed, found, findings)
        elif name.endswith((".json", ".txt")) and "keypoints" in allowed:
            found.poses.append(path)
    if ignored := +ignored:
        tops = sorted({folder.partition("/")[0] for folder in ignored})
        findings.notes.append(
            f"Ignored {counted(ignored.total(), 'picture')} in {', '.join(tops[:5])}, as masks, "
            "garments or drawings. To read them as photos, name their folder in data.photos."
        )
    refuse_workbooks([p for p in paths if p.lower().endswith(_WORKBOOKS)], found, findings)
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

"""Tells by its name and header which kind of table a file is."""

import re

from pipeline import files
from pipeline.data.reading.inventory import Inventory
from pipeline.data.reading.keypoints import COLUMNS
from pipeline.data.reading.names import table_split
from pipeline.data.reading.problems import Findings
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
_LIST = re.compile(r".*\.lst|(?:train|test|val)(?:ing|id|idation)?(?:[-_]list)?\.txt")


def is_table(name: str, photo_stems: set[str]) -> bool:
    """Excel's "Unicode Text" ends in .txt, as do the poses and captions of single photos."""
    alone = name.endswith(".txt") and "/" not in name and name[:-4] not in photo_stems
    return alone or name.endswith((".csv", ".tsv", ".lst", "pairs.txt"))


def _promised(path: str) -> str | None:
    name = spelling(path).rpartition("/")[2]
    return next((kind for kind, (_, words) in _TABLES.items() if re.search(words, name)), None)


def add_table(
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


def refuse_workbooks(paths: list[str], found: Inventory, findings: Findings) -> None:
    """Unless it has been exported, one that is named for a table cannot be passed over."""
    for path in paths:
        advice = f"{path} is a workbook, which is not read. Save it as CSV UTF-8."
        if (kind := _promised(path)) and not found.tables[kind]:
            findings.add("unusable", advice)
        elif not found.tables["pairs"] and not found.tables["outfits"]:
            findings.notes.append(advice)

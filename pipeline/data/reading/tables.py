"""Text tables as people save them: any usual separator, column order, case and blank rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from pipeline import files
from pipeline.errors import UserError

SEPARATORS = ",;\t:|"
# Titles and notes above the header.
MOST_LINES_BEFORE_HEADER = 20
MOST_TEXT_BYTES = 256 * 2**20


def read_text(location: files.Location) -> str:
    if files.size(location) > MOST_TEXT_BYTES:
        raise UserError(f"{location} is over the limit of {MOST_TEXT_BYTES // 2**20} MiB.")
    try:
        return files.read_bytes(location).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{location} is not UTF-8 text. Save it as UTF-8.") from None


def read_table(location: files.Location, columns: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each row's place, as `file, line n`, and its cells in the given columns."""
    lines = list(io.StringIO(read_text(location), newline=None))
    try:
        skipped, separator, places = _find_header(lines, columns, location)
        for number, cells in _rows(lines[skipped:], separator):
            if not any(cells):
                continue
            place = f"{location}, line {skipped + number}"
            cells += [""] * (max(places) + 1 - len(cells))
            for column, index in zip(columns, places, strict=True):
                if not cells[index]:
                    raise UserError(f"{place}: the `{column}` column is empty.")
            yield place, [cells[index] for index in places]
    except csv.Error as error:
        raise UserError(f"{location} cannot be read as a table: {error}") from error


def spelling(name: str) -> str:
    """What names share when they differ only in letter case or in how accents are encoded."""
    return unicodedata.normalize("NFC", name).casefold()


def _find_header(
    lines: list[str], columns: Sequence[str], location: files.Location
) -> tuple[int, str, list[int]]:
    for number, line in enumerate(islice(lines, MOST_LINES_BEFORE_HEADER + 1), start=1):
        for separator in SEPARATORS:
            _, cells = next(_rows([line], separator))
            names = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
            if set(columns) <= set(names):
                if twice := [column for column in columns if names.count(column) > 1]:
                    raise UserError(f"{location} has two `{twice[0]}` columns. Keep one.")
                return number, separator, [names.index(column) for column in columns]
    raise UserError(f"{location} has no header with the columns {', '.join(columns)}.")


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    # A spreadsheet cuts a colon-separated file at its commas instead. It may then quote the
    # pieces, and pads the rows with its own separator.
    if separator == ":":
        lines = (line.replace('"', "") for line in lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in rows:
        yield rows.line_num, [cell.strip().rstrip(",;").strip() for cell in row]

"""Text tables as people save them: any usual separator, column order, case and blank rows."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pipeline import files
from pipeline.errors import UserError

SEPARATORS = ",;\t:|"
# Titles and notes above the header.
MOST_LINES_BEFORE_HEADER = 20
MOST_TEXT_BYTES = 256 * 2**20
MOST_ROWS = 2_000_000
LONGEST_LINE = 100_000
# Other names that people give the columns.
_COLUMNS = {
    **dict.fromkeys(("photo", "image", "file", "filename", "file_name", "image_name"), "name"),
    "source": "from",
    "target": "to",
    "outfit_id": "outfit",
}


def read_text(location: files.Location, name: object = None) -> str:
    return decode_text(files.read_at_most(location, MOST_TEXT_BYTES), name or location)


def decode_text(content: bytes, name: object, errors: str = "strict") -> str:
    """Any form of Unicode. Which older code page a file is in cannot be known."""
    try:
        return content.decode(json.detect_encoding(content), errors)
    except UnicodeDecodeError:
        raise UserError(
            f"{name} is not UTF-8 text. Save it as UTF-8, which Excel calls CSV UTF-8."
        ) from None


def split_lines(text: str, name: object) -> list[str]:
    """Whatever their endings. Unlike `str.splitlines`, it counts them as an editor does."""
    if max(text.count("\n"), text.count("\r")) > MOST_ROWS:
        raise UserError(f"{name} is over the limit of {MOST_ROWS:,} rows.")
    lines = re.split(r"\r\n?|\n", text) if "\r" in text else text.split("\n")
    if max(map(len, lines)) > LONGEST_LINE:
        raise UserError(f"{name} has a line over the limit of {LONGEST_LINE:,} characters.")
    return lines


def spelling(name: str) -> str:
    """What names share when they differ only in case, or in how accents or spaces are encoded."""
    return unicodedata.normalize("NFKC", name).casefold()


@dataclass(frozen=True)
class Table:
    name: str
    lines: list[str]
    start: int  # the number of the header's line
    separator: str
    header: list[str]

    def rows(self, columns: Sequence[str], strict: bool = False) -> Iterator[tuple[str, list[str]]]:
        """Each row's place, as `file, line n`, and its cells: empty where it has none.

        `strict` refuses cells beyond the header's, for free text that would pass if cut short.
        """
        places = [self._place(column) for column in columns]
        last = self.start
        try:
            for count, cells in _rows(self.lines[self.start :], self.separator):
                first, last = last + 1, self.start + count
                place = f"{self.name}, line {first}"
                if last > first and "".join(self.lines[first - 1 : last]).count('"') % 2:
                    raise UserError(f"{place} opens a quotation mark that is never closed.")
                if strict and any(cells[len(self.header) :]):
                    raise UserError(
                        f"{place} has more cells than the header. Put quotation marks round a "
                        f"cell that holds {self.separator!r}."
                    )
                if any(cells):
                    yield place, [cells[at] if 0 <= at < len(cells) else "" for at in places]
        except csv.Error as error:
            raise UserError(f"{self.name}, line {last + 1} cannot be read: {error}.") from error

    def _place(self, column: str) -> int:
        """A column's own name wins over its other names."""
        for names in (self.header, [_COLUMNS.get(name) for name in self.header]):
            if names.count(column) > 1:
                raise UserError(f"{self.name} has two `{column}` columns. Keep one.")
            if column in names:
                return names.index(column)
        return -1


def find_table(lines: list[str], name: object, columns: Sequence[str]) -> Table | None:
    """The table whose header has these columns, if there is one."""
    for number, line in enumerate(lines[: MOST_LINES_BEFORE_HEADER + 1], start=1):
        for separator in SEPARATORS:
            _, cells = next(_rows([line], separator))
            header = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
            if set(columns) <= {*header, *map(_COLUMNS.get, header)}:
                return Table(str(name), lines, number, separator, header)
    return None


def _rows(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    # A spreadsheet cuts a colon-separated file at its commas instead. It may then quote the
    # pieces, and pads the rows with its own separator.
    unquoted = (line.replace('"', "") for line in lines) if separator == ":" else lines
    rows = csv.reader(unquoted, delimiter=separator, skipinitialspace=True)
    for row in rows:
        yield rows.line_num, [cell.strip().rstrip(",;").strip() for cell in row]

"""A data set's photos, found by the names that its tables and lists give them."""

from dataclasses import dataclass

import numpy as np

from pipeline.data.reading.inventory import Inventory
from pipeline.data.reading.keypoints import Pose
from pipeline.data.reading.names import Index, photo_split, table_split
from pipeline.data.reading.problems import Findings, Kind
from pipeline.errors import UserError


@dataclass(slots=True, eq=False)
class Photo:
    """Filled in as the reading goes on."""

    path: str
    split: str | None = None
    outfit: str = ""
    listed: bool = False  # in any table
    pose: Pose | None = None  # as its file has it
    parsing: str | None = None
    usable: bool = True  # in a pair
    size: tuple[int, int] = (0, 0)
    joints: np.ndarray | None = None  # in its own pixels
    pixels: bytes = b""  # their hash
    digest: bytes = b""  # of pixels, joints and regions


class Catalogue:
    def __init__(self, paths: list[str], findings: Findings) -> None:
        self.index, self.findings = Index(paths), findings
        self.photos = {path: Photo(path, self.index.splits[path]) for path in paths}
        self._found: dict[tuple[str, str], list[str]] = {}

    def named(self, name: str, table: str, place: str, absent: Kind | None) -> Photo | None:
        """The photo that a table's row means, which thereby joins that table's split."""
        split, first = table_split(table), (table, name) not in self._found
        if first:
            self._found[table, name] = self.index.find(name, split, table)
        found = self._found[table, name]
        if len(found) == 1:
            photo = self.photos[found[0]]
            photo.listed = True
            self.assign(photo, split)
            return photo
        if found and first:
            self.findings.add("unclear name", f"{place}: {name} could be {found[0]} or {found[1]}.")
        elif absent and first:
            among = f"the {split} photos" if split else "the photos"
            self.findings.add(absent, f"{place}: {name} is not among {among}.")
        return None

    @staticmethod
    def assign(photo: Photo, split: str | None) -> None:
        """A photo that is listed for both is never trained on."""
        photo.split = split if split == "test" else photo.split or split


def read_lists(catalogue: Catalogue, inventory: Inventory) -> None:
    for path, lines in inventory.lists.items():
        for number, line in enumerate(lines, start=1):
            if name := line.strip():
                catalogue.named(name, path, f"{path}, line {number}", "missing photo")


def split_in(cell: str, place: str) -> str | None:
    """From a table's `split` column."""
    split = photo_split(f"{cell}/") if cell else None
    if cell and not split:
        raise UserError(f"{place}: the split {cell} is not train, validation or test.")
    return split

"""A data set's files, by kind."""

from collections import defaultdict
from dataclasses import dataclass, field

from pipeline.data.reading.problems import counted
from pipeline.data.reading.tables import Table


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

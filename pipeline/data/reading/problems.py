"""What a reading of a data set has to say, gathered so that all of it can be said at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from pipeline.errors import UserError

type Kind = Literal[
    "unusable",
    "cannot train",
    "missing photo",
    "unreadable photo",
    "missing joints",
    "no joints",
    "unreadable joints",
    "joints off the photo",
    "missing parsing",
    "unreadable parsing",
    "unknown label",
    "incomplete row",
    "unclear name",
    "duplicate",
    "in train and test",
]
_GRAVEST = ("unusable", "cannot train")
_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Problem:
    kind: Kind
    message: str  # with the file and line


@dataclass
class Findings:
    """Notes say what was decided. Problems say what is wrong."""

    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def add(self, kind: Kind, message: str) -> None:
        self.problems.append(Problem(kind, message))

    @contextmanager
    def catching(self, kind: Kind) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.add(kind, str(error))

    def of(self, *kinds: Kind) -> list[str]:
        return [problem.message for problem in self.problems if problem.kind in kinds]

    def summary(self) -> list[str]:
        """The notes, and each kind of problem that does not stop the work."""
        groups = defaultdict(list)
        for problem in self.problems:
            if problem.kind not in _GRAVEST:
                groups[problem.kind].append(problem.message)
        kinds = [
            f"{kind.capitalize()} ({len(own):,}):{listing(own)}" for kind, own in groups.items()
        ]
        cut = any(len(own) > _SHOWN for own in groups.values())
        return [
            *map(printable, self.notes),
            *kinds,
            *["`posewright check --json` lists all."] * cut,
        ]


def listing(items: Iterable[object], most: int = _SHOWN) -> str:
    """Lines for the end of a message."""
    items = list(items)
    rest = f"\n  and {len(items) - most:,} more" if len(items) > most else ""
    return "".join(f"\n  {printable(str(item))}" for item in items[:most]) + rest


def printable(text: str) -> str:
    """A name cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"

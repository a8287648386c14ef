"""CASD's try-on (section 4.4): a person in other people's clothes, or with another head."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce

from pipeline.body import REGIONS
from pipeline.errors import UserError
from pipeline.inference.subjects import Subject, Trace
from pipeline.models.casd.try_on import PARTS

PART_NAMES = {"upper": "upper clothes", "lower": "trousers or skirt", "head": "head"}
# A part with less of a person's pixels is a parser's stray marks, or a sliver at the photo's edge.
_LEAST_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Outfit:
    subject: Subject
    worn: Mapping[str, Subject] = field(default_factory=dict)  # by part, whose it is
    blend: float = 1.0  # from 0, the subject's own style, to 1, the other's

    def __post_init__(self) -> None:
        if not 0 <= self.blend <= 1:
            raise UserError(f"The blend must be from 0 to 1, not {self.blend}.")
        for part, reference in self.worn.items():
            if not shows(reference, part):
                raise UserError(
                    f"{reference.name} shows no {PART_NAMES[part]} to take"
                    f"{' (a dress counts as upper)' if part == 'lower' else ''}. "
                    "Choose another reference or part."
                )

    @property
    def trace(self) -> Trace:
        return reduce(Trace.__or__, (one.trace for one in self.worn.values()), self.subject.trace)


def parts_in(texts: Iterable[str]) -> list[str]:
    """Each text may name several, as in `upper,lower`."""
    return [part for text in texts for part in text.lower().replace(",", " ").split()]


def check_parts(parts: list[str]) -> None:
    if unknown := [part for part in parts if part not in PARTS]:
        raise UserError(f"A part is one of {', '.join(PARTS)}, not {unknown[0]!r}.")
    if not parts:
        raise UserError(f"A try-on needs a part to take: {', '.join(PARTS)}, or several.")


def shows(subject: Subject, part: str) -> bool:
    assert subject.regions
    counts = subject.regions.histogram()
    pixels = sum(counts[REGIONS.index(region)] for region in PARTS[part])
    return pixels > _LEAST_SHARE * sum(counts[1:])

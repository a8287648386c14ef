"""Settles from a sample of photos how a data set's labels are to be read."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
from PIL import Image

from pipeline.config.data import Data
from pipeline.data.parsing import LIP, Scheme, merge_regions
from pipeline.data.reading import lookalikes, silhouettes
from pipeline.data.reading.catalogue import Photo
from pipeline.data.reading.frames import Frame, Witness, detect_frame
from pipeline.data.reading.maps import Map, fitted, read_labels, same_proportions
from pipeline.data.reading.problems import Findings
from pipeline.data.reading.sampling import MAPS, PHOTOS, glimpse, shuffled, some_maps
from pipeline.data.reading.schemes import detect_scheme
from pipeline.errors import UserError

_OWN_LABELS = (
    "Or give each region's labels, as in {background: [0], hair: [1, 2], upper_clothes: [3]}."
)


@dataclass(frozen=True)
class Parsing:
    scheme: Scheme = LIP
    fit: str | None = None  # for maps in other proportions than their photos


def settle_parsing(photos: Sequence[Photo], settings: Data, findings: Findings) -> Parsing | None:
    """None if it cannot be told."""
    sample = list(islice(some_maps(photos, settings), MAPS))
    with findings.catching("unusable"):
        lookalikes.refuse_blurred(photos, settings)
        fit = _fit(sample[:PHOTOS], settings, findings)
        if settings.labels != "auto":
            return Parsing("regions" if settings.colours else settings.labels, fit)  # type: ignore[arg-type]
        if not sample:
            return Parsing()
        lookalikes.refuse_two_schemes(photos, settings)
        stated = {found.scheme for _, found in sample}
        try:
            scheme = (len(stated) == 1 and stated.pop()) or detect_scheme(
                [found.labels for _, found in sample], "the parsing maps", "data.labels"
            )
        except UserError as error:
            raise UserError(f"{error} {_OWN_LABELS}") from None
        findings.notes.append(f"The parsing maps are in the label scheme {scheme} (data.labels).")
        return Parsing(scheme, fit)
    return None


def _fit(sample: Sequence[tuple[Photo, Map]], settings: Data, findings: Findings) -> str | None:
    """Where most maps are not in their photos' proportions, the way that covers the people."""
    if settings.parsing_fit != "auto":
        return settings.parsing_fit
    overlaps, odd = [], []
    for photo, (labels, _) in sample:
        with suppress(UserError):
            image, size = glimpse(photo, settings)
            if same_proportions(labels.size, size):
                continue
            odd.append(
                f"{photo.parsing} is {labels.width}×{labels.height}, for {size[0]}×{size[1]}"
            )
            if (person := silhouettes.of_photo(image)) is not None:
                ways = (fitted(labels, size, "", fit) for fit in ("centre", "stretch"))
                masks = (np.asarray(way.resize(person.shape[::-1], 0)) > 0 for way in ways)
                overlaps.append([(mask & person).sum() / (mask | person).sum() for mask in masks])
    if len(odd) <= len(sample) / 2:
        return None
    centre, stretch = np.median(overlaps or [[0, 0]], axis=0)
    if max(centre, stretch) < 0.65 or abs(centre - stretch) < 0.05:
        raise UserError(
            f"The parsing maps are not in their photos' proportions ({odd[0]}). "
            "Set data.parsing_fit to centre or stretch."
        )
    fit = "centre" if centre > stretch else "stretch"
    findings.notes.append(f"Fitted the parsing maps by {fit} (data.parsing_fit): {odd[0]}.")
    return fit


def settle_frame(
    source: str,
    photos: Sequence[Photo],
    parsing: Parsing | None,
    settings: Data,
    findings: Findings,
) -> Frame | None:
    with findings.catching("unusable"):
        witnesses = list(islice(_witnesses(photos, parsing, settings), PHOTOS))
        lookalikes.refuse_another_order(witnesses, source)
        frame = detect_frame(witnesses, source, settings)
        lookalikes.refuse_turned(frame, witnesses, source, settings)
        if frame.swapped and settings.keypoint_axes == "auto":
            lookalikes.refuse_sideways(photos, source, settings)
        if frame != Frame():
            findings.notes.append(
                f"Converted the joints in {source}: they are in {frame} (data.keypoint_frame)."
            )
        return frame
    return None


def _witnesses(
    photos: Sequence[Photo], parsing: Parsing | None, settings: Data
) -> Iterator[Witness]:
    for photo in shuffled(photos):
        if not photo.pose or not photo.pose.people:
            continue
        with suppress(UserError):
            image, size = glimpse(photo, settings)
            if photo.parsing and parsing:
                labels = read_labels(settings, photo.parsing, size, parsing.fit)
                regions = Image.fromarray(merge_regions(labels, parsing.scheme))
                yield Witness(photo.pose, size, silhouettes.of_regions(regions))
            else:
                yield Witness(photo.pose, size, silhouettes.of_photo(image))

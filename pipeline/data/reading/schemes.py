"""Tells a label scheme by where its labels lie: under the right one, maps look like people."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from pipeline.body import REGIONS
from pipeline.data.parsing import SCHEMES, UNKNOWN, region_of_label
from pipeline.errors import UserError

# Each of these has a twin that differs in one label, which the layout as a whole cannot show.
_FAMILIES = ("lip", "atr", "regions", "spt")
TWINS = {"cihp": "lip", "adgan": "regions"}
_ABOVE = (
    *(("hair", lower) for lower in ("upper_clothes", "arms", "pants", "legs")),
    *(("face", lower) for lower in ("upper_clothes", "arms", "pants", "legs")),
    *(("upper_clothes", "pants"), ("upper_clothes", "legs"), ("arms", "legs"), ("pants", "legs")),
)
# A smaller part of a person is a parser's slip as often as not.
_SPECK = 0.005
# Of the rules below, the share that maps must keep.
_PLAUSIBLE = 0.85


class _Layout(NamedTuple):
    """Each label's share of the person, and its mean and least depth, from 0 to 1 at their feet."""

    share: np.ndarray
    depth: np.ndarray
    top: np.ndarray


def detect_scheme(maps: Sequence[Image.Image], name: object, setting: str) -> str:
    layouts = [layout for labels in maps if (layout := _layout(labels))]
    if not layouts:
        return _FAMILIES[0]
    tallies = {scheme: _tally(layouts, scheme) for scheme in _FAMILIES}
    scores = {scheme: tally.sum(axis=0) @ (1, -3) for scheme, tally in tallies.items()}
    best = max(scores, key=scores.__getitem__)
    kept, broken = tallies[best].T
    # A scheme that is merely like a known one breaks the same rule in most maps.
    if kept.sum() < _PLAUSIBLE * (kept + broken).sum() or (broken > kept + 2).any():
        found = np.flatnonzero(sum(layout.share for layout in layouts)).tolist()
        cause = f"its labels ({', '.join(map(str, found[:30]))}) fit no scheme that is known"
        raise _unclear(name, cause, setting, tuple(SCHEMES))
    close = [s for s in _FAMILIES if scores[s] >= 0.8 * scores[best] and _differ(layouts, s, best)]
    if close:
        raise _unclear(name, "more than one scheme fits", setting, (best, *close))
    if best == "lip":
        # A neck is near the top of most people. A jumpsuit is rare, and lower.
        necks = np.mean([one.share[10] > _SPECK and one.depth[10] < 0.42 for one in layouts])
        if 0.15 < necks < 0.35:
            raise _unclear(name, "label 10 may be jumpsuits or skin", setting, ("lip", "cihp"))
        return "cihp" if necks >= 0.35 else "lip"
    if best == "regions":
        shares = np.array([one.share[3] for one in layouts])
        large = shares[shares > 0.08].sum() / max(shares.sum(), 1e-9)
        if 0.1 < large < 0.5:
            raise _unclear(name, "label 3 may be gloves or skirts", setting, ("regions", "adgan"))
        return "adgan" if large >= 0.5 else "regions"
    return best


def _unclear(name: object, cause: str, setting: str, choices: Sequence[str]) -> UserError:
    return UserError(
        f"The label scheme of {name} is unclear: {cause}. Set {setting} to {' or '.join(choices)}."
    )


def _layout(labels: Image.Image) -> _Layout | None:
    step = max(1, max(labels.size) // 128)
    values = np.asarray(labels)[::step, ::step]
    rows, columns = np.nonzero(values)
    if not len(rows):
        return None
    own, depths = values[rows, columns], (rows - rows[0]) / max(1, rows[-1] - rows[0])
    counts = np.bincount(own, minlength=256)
    top = np.ones(256)
    np.minimum.at(top, own, depths)
    return _Layout(counts / len(own), np.bincount(own, depths, 256) / np.maximum(counts, 1), top)


def _tally(layouts: Sequence[_Layout], scheme: str) -> np.ndarray:
    """(rules, 2): how many maps keep each rule under a scheme, and how many break it."""
    table, tally = np.array(region_of_label(scheme)), defaultdict[object, list[int]](lambda: [0, 0])
    for layout in layouts:
        for rule, kept in _rules(layout, table):
            tally[rule][not kept] += 1
    return np.array(list(tally.values()))


def _rules(layout: _Layout, table: np.ndarray) -> Iterator[tuple[object, bool]]:
    shares = np.bincount(table, layout.share, 256)
    if shares[UNKNOWN] > _SPECK:
        yield from [("dressed", False)] * 4
        return
    depths = np.bincount(table, layout.share * layout.depth, 256) / np.maximum(shares, 1e-9)
    share = dict(zip(REGIONS, shares.tolist(), strict=False))
    depth = {name: depths[n].item() for n, name in enumerate(REGIONS) if share[name] > _SPECK}
    yield "dressed", "upper_clothes" in depth
    if "face" in depth:
        yield "small face", share["face"] < 0.3
    if "face" in depth and "hair" in depth:
        hair, face = (layout.top[table == REGIONS.index(name)].min() for name in ("hair", "face"))
        yield "hair on top", bool(hair <= face + 0.02)
    yield from (((a, b), depth[a] < depth[b]) for a, b in _ABOVE if a in depth and b in depth)


def _differ(layouts: Sequence[_Layout], first: str, second: str) -> bool:
    differing = np.not_equal(region_of_label(first), region_of_label(second))
    return bool(np.mean([layout.share[differing].sum() for layout in layouts]) > _SPECK)

"""A run's history as small charts, one for each column."""

import csv
import io
from dataclasses import dataclass

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from pipeline import files
from pipeline.evaluation.report.labels import METRICS

MOST_POINTS = 300
_COLOURS = {"validation": "#0f8a6c", "loss": "#2456c9", "": "#b4690e"}
STYLE = {
    # Without a salt, an SVG's ids are random.
    "svg.hashsalt": "posewright",
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.edgecolor": "#c5cad3",
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.useoffset": False,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e8eaef",
    "xtick.color": "#5b6472",
    "ytick.color": "#5b6472",
    "ytick.major.size": 0,
}


@dataclass(frozen=True)
class Chart:
    title: str
    last: float
    svg: bytes


def charts(location: files.Location) -> list[Chart]:
    """Validation scores, then loss terms, then the rest."""
    series = read_series(location)
    last_step = max((points[-1, 0] for points in series.values()), default=0)
    return [
        Chart(_title(name), points[-1, 1], _draw(thinned(points), last_step, colour))
        for group, colour in _COLOURS.items()
        for name, points in series.items()
        if _group(name) == group
    ]


def read_series(location: files.Location) -> dict[str, np.ndarray]:
    """Each column's filled cells, as rows of step and value."""
    series: dict[str, list[tuple[float, float]]] = {}
    for row in csv.DictReader(io.StringIO(files.read_bytes(location).decode())):
        step = float(row.pop("step"))
        for name, cell in row.items():
            if cell:
                series.setdefault(name, []).append((step, float(cell)))
    return {name: np.array(points) for name, points in series.items()}


def thinned(points: np.ndarray) -> np.ndarray:
    """Means of neighbouring points, so that a long run's page is no larger than a short one's."""
    parts = np.array_split(points, min(len(points), MOST_POINTS))
    return np.array([part.mean(axis=0) for part in parts])


def _group(column: str) -> str:
    prefix = column.partition("/")[0]
    return prefix if prefix in _COLOURS else ""


def _title(column: str) -> str:
    group, _, name = column.rpartition("/")
    if group == "validation":
        return f"Validation {METRICS[name].title if name in METRICS else name}"
    words = f"{name} {group}".replace("_per_", "_a_").replace("_", " ").strip()
    return words.capitalize().replace("Lpips", "LPIPS")


def _draw(points: np.ndarray, last_step: float, colour: str) -> bytes:
    svg = io.BytesIO()
    with style.context(["default", STYLE]):
        figure = Figure(figsize=(2.7, 1.6))
        axes = figure.add_axes((0.19, 0.15, 0.74, 0.74))
        marker = "o" if len(points) <= 20 else ""
        axes.plot(*points.T, color=colour, linewidth=1.3, marker=marker, ms=3, clip_on=False)
        axes.set_xlim(0, max(1, last_step))
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5], integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5]))
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()

"""A sweep's validation scores against training time."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from pipeline.evaluation.report.curves import STYLE
from pipeline.evaluation.report.labels import METRICS

# One trial's validations.
type Curve = Sequence[Mapping[str, float]]


def progress_plot(rows: Mapping[str, Sequence[Curve]]) -> bytes:
    """A PNG with a line for each trial, in its row's colour, and a dot where it ends."""
    png = io.BytesIO()
    with style.context(["default", STYLE, {"text.parse_math": False}]):
        figure = Figure(figsize=(7.2, 2.8), layout="constrained")
        for axes, metric in zip(figure.subplots(1, 2), ("lpips_vgg", "ssim"), strict=True):
            lines = {}
            for row, (label, curves) in enumerate(rows.items()):
                for curve in filter(None, curves):
                    points = np.array([(own["seconds"] / 60, own[metric]) for own in curve])
                    [lines[label]] = axes.plot(*points.T, f"C{row}o-", markevery=[-1], lw=1)
            axes.set(xlabel="Minutes of training", title=f"Validation {METRICS[metric].title}")
            axes.set_xlim(0, 1.02 * axes.get_xlim()[1])
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=3, frameon=False)
        figure.savefig(png, format="png", dpi=100, metadata={"Software": None})
    return png.getvalue()

"""A sweep's table, with each row's mean and spread over its seeds, and its pictures."""

import re
import statistics
from collections import Counter, defaultdict

import torch
from PIL import Image

from pipeline import files
from pipeline.config.sweep import Sweep
from pipeline.data.images import encode_png
from pipeline.data.loader import Pairs
from pipeline.evaluation.cases import COLUMNS
from pipeline.evaluation.grids import grid, pair_rows, spaced
from pipeline.evaluation.report.labels import METRICS
from pipeline.evaluation.sweep_outcome import Outcome
from pipeline.evaluation.sweep_plot import progress_plot
from pipeline.models.folder import load_model

MOST_PICTURED = 10  # rows of the table


def write_sweep_report(sweep: Sweep, outcomes: list[Outcome], data: list[str], folder: str) -> str:
    """`data` has each trial's stored layers. Returns the table."""
    rows: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        rows[outcome.label].append(outcome)
    if sweep.scored_on == "validation":
        rows = dict(sorted(rows.items(), key=lambda row: _rank(sweep, row[1])))
    table = _table(sweep.scored_on, rows)
    files.write_bytes(f"{folder}/table.md", table.encode())
    files.write_json(f"{folder}/trials.json", list(map(vars, outcomes)))
    curves = {label: [o.validations for o in own] for label, own in rows.items()}
    if plotted := [row for row in curves.items() if any(row[1])][:MOST_PICTURED]:
        files.write_bytes(f"{folder}/progress.png", progress_plot(dict(plotted)))
    # Every row shows the same pairs: those of the first trial's data.
    models = {label: next((o.model for o in own if o.model), None) for label, own in rows.items()}
    pictured = [(label, model) for label, model in models.items() if model][:MOST_PICTURED]
    if pictured:
        files.write_bytes(
            f"{folder}/grid.png", encode_png(_grid(pictured, data[0], sweep.scored_on))
        )
    return table


def _counted(split: str, outcomes: list[Outcome]) -> list[dict[str, float]]:
    """The scores of a row's seeds that came furthest: those of other steps do not average."""
    scores = [own for outcome in outcomes if (own := outcome.scores(split))]
    furthest = max((own.get("step", 0) for own in scores), default=0)
    return [own for own in scores if own.get("step", 0) == furthest]


def _rank(sweep: Sweep, outcomes: list[Outcome]) -> tuple[int, float]:
    """The best first, and finished rows before stopped ones."""
    values = [scores[sweep.metric] for scores in _counted("validation", outcomes)]
    if not values:
        return 2, 0
    merit = METRICS[sweep.metric].direction * statistics.fmean(values)
    return int(all(outcome.status != "finished" for outcome in outcomes)), -merit


def _table(split: str, rows: dict[str, list[Outcome]]) -> str:
    counted = {label: _counted(split, own) for label, own in rows.items()}
    names = [name for name in METRICS if any(name in s for own in counted.values() for s in own)]
    lines = [["Variant", *(METRICS[name].title for name in names), "Minutes", "Trials"]]
    lines.append(["---"] * len(lines[0]))
    for label, own in rows.items():
        cells = [_mean_and_spread(name, [s[name] for s in counted[label]]) for name in names]
        minutes = [scores["seconds"] / 60 for scores in _counted("validation", own)]
        cells.append(f"{statistics.fmean(minutes):.1f}" if minutes else "")
        ends = Counter(map(_ending, own))
        trials = ", ".join(f"{count} {ending}" for ending, count in ends.items())
        lines.append([re.sub(r"([|<*`\[\\])", r"\\\1", " ".join(label.split())), *cells, trials])
    notes = [f"Mean ± standard deviation over seeds, on the {split} pairs."]
    tests = next((o.test for own in rows.values() for o in own if o.test), {})
    if tests:
        first = next(iter(tests.values()))
        notes.append(f"{first['count']} pairs, under the {first['protocol']} protocol.")
        notes += [f"{METRICS[n].label}: {s['note']}" for n, s in tests.items() if s["note"]]
    return "\n".join([*(f"| {' | '.join(cells)} |" for cells in lines), "", *notes, ""])


def _ending(outcome: Outcome) -> str:
    if outcome.status == "stopped" and outcome.validations:
        return f"stopped at step {outcome.validations[-1]['step']}"
    return outcome.status


def _mean_and_spread(name: str, values: list[float]) -> str:
    show = METRICS[name].show
    spread = f" ± {show(statistics.stdev(values))}" if len(values) > 1 else ""
    return show(statistics.fmean(values)) + spread if values else ""


@torch.no_grad()
def _grid(models: list[tuple[str, str]], data: str, split: str) -> Image.Image:
    results = {}
    for label, folder in models:
        generator = load_model(folder)
        pairs = Pairs(data, split, generator.blueprint)
        batch = pairs.batch(spaced(len(pairs), COLUMNS))
        shown = pair_rows(generator, batch, generator(batch))
        results[label] = shown["result"]
    return grid({key: shown[key] for key in ("source", "pose", "target")} | results)

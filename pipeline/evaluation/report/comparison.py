"""Our rows of a published table, where they were measured as its rows were."""

from dataclasses import dataclass

from pipeline.evaluation.report.labels import SYSTEMS
from pipeline.evaluation.report.published import LEAST_SIZE, TEST_PAIRS, Column, Table
from pipeline.evaluation.report.results import Results, StoredScore


@dataclass(frozen=True)
class Comparison:
    table: Table
    ours: dict[str, list[str]]
    # Sentences on the rows and cells that are absent, and on how to get them.
    absences: list[str]


def compare(table: Table, results: Results) -> Comparison:
    ours, absences = {}, {}
    for model in table.models:
        if needs := _needs(table, results, model):
            absences[model] = " and ".join(needs)
            continue
        height, width = results.models[model].size
        cells = [_cell(column, results.scores[model]) for column in table.columns]
        changed = " with source attention" if results.models[model].source_attention else ""
        ours[f"Our {SYSTEMS[model]}{changed} ({height}×{width})"] = cells
    sentences = []
    for needs_text in dict.fromkeys(absences.values()):
        names = " or ".join(SYSTEMS[model] for model in absences if absences[model] == needs_text)
        sentences.append(f"No row for our {names}: that takes {needs_text}.")
    measured = all(results.of(column.score) for column in table.columns if column.score)
    if ours and table.setting and not measured:
        sentences.append(f"For the scores that were not measured, set {table.setting}.")
    return Comparison(table, ours, sentences)


def _needs(table: Table, results: Results, model: str) -> list[str]:
    needs = [] if results.models[model].trained else ["a trained or imported model"]
    if results.protocol != table.protocol:
        needs.append(f"evaluation.protocol: {table.protocol} (here {results.protocol})")
    if (pairs := results.counts["test"].pairs) != TEST_PAIRS:
        needs.append(f"DeepFashion's {TEST_PAIRS:,} test pairs at data.path (here {pairs:,})")
    height, width = results.models[model].size
    if height < LEAST_SIZE[0] or width < LEAST_SIZE[1]:
        needs.append(f"an inputs.size of at least {list(LEAST_SIZE)} (here {[height, width]})")
    return needs


def _cell(column: Column, scores: dict[str, StoredScore]) -> str:
    score = scores.get(column.score or "")
    return f"{score.value * column.scale:.{column.digits}f}" if score else "-"

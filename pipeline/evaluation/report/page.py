"""Fills page.html with what the earlier stages wrote."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline import files
from pipeline.body import REGIONS
from pipeline.config import layout
from pipeline.data.images import data_uri
from pipeline.evaluation.cases import extremes
from pipeline.evaluation.report.comparison import compare
from pipeline.evaluation.report.curves import charts
from pipeline.evaluation.report.labels import METRICS, NETWORKS, PARTS, SYSTEMS
from pipeline.evaluation.report.published import TABLES
from pipeline.evaluation.report.results import read_grids, read_pairs, read_results


def write_report(places: layout.Places) -> None:
    folder, curves = places.input(layout.EVALUATION), places.input(layout.CURVES)
    results, pairs = read_results(folder), read_pairs(folder)
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        METRICS=METRICS, NETWORKS=NETWORKS, PARTS=PARTS, REGIONS=REGIONS, SYSTEMS=SYSTEMS
    )
    templates.filters.update(data_uri=data_uri, grouped="{:,}".format)
    html = templates.get_template("page.html").render(
        results=results,
        registered=files.read_json(places.input(layout.REGISTERED)),
        grids={model: read_grids(folder, model) for model in results.models},
        cases={model: extremes(pairs, model) for model in results.models},
        curves={network: charts(f"{curves}/{network}.csv") for network in NETWORKS},
        comparisons=[compare(table, results) for table in TABLES],
    )
    files.write_bytes(places.output(layout.REPORT), html.encode())
    print(f"Open {layout.REPORT} in a browser.")

import csv
import os
import re
import subprocess
import sys
from dataclasses import asdict
from html import unescape
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from pipeline import files
from pipeline.config import layout
from pipeline.errors import UserError
from pipeline.evaluation import cases
from pipeline.evaluation.report import curves, write_report
from pipeline.evaluation.report.published import TABLES
from pipeline.evaluation.scores import Score

ROOT = Path(__file__).parents[2]
MARKUP = '<script>alert("x")</script>.jpg'
FEW = "Too few images (24): FID is biased upward."
WEIGHTS = "https://example.org/vgg16.safetensors sha256:0123"
VALUES = {
    "casd": {"ssim": 0.7123, "psnr": 17.5, "lpips_vgg": 0.2, "lpips_alex": 0.1812, "fid": 12.5},
    "scagan": {"ssim": 0.6812, "psnr": 16.5, "lpips_vgg": 0.25, "lpips_alex": 0.22, "fid": 14.0},
    "copy_source": {"ssim": 0.5, "psnr": 12.0, "lpips_vgg": 0.4, "lpips_alex": 0.35, "fid": 8.0},
    "mean_image": {"ssim": 0.6, "psnr": 14.0, "lpips_vgg": 0.6, "lpips_alex": 0.55, "fid": 300.0},
}
CONTROLS = {"lpips_vgg_shuffled_source": 0.3, "lpips_vgg_shuffled_pose": 0.4}
CASD_ONLY = {
    "fid_upper_swap": 13.1,
    "fid_lower_swap": 13.2,
    "fid_head_swap": 13.3,
    "iou_background": 0.9,
    "iou_pants": 0.5,
    "iou_mean": 0.7,
}
HISTORY = "step,loss/l1,pairs_per_second,validation/ssim\n10,0.5,20,\n15,,,0.6\n20,0.25,22,\n"


def stored(name, value, protocol):
    fid = name.startswith("fid")
    score = Score(
        value=value,
        interval=None if name.startswith(("fid", "iou")) else (value - 0.01, value + 0.01),
        count=24,
        reference_count=30 if fid else None,
        protocol=protocol,
        weights=WEIGHTS if name == "lpips_vgg" else None,
        note=FEW if fid else None,
    )
    return asdict(score)


def report(
    protocol="default",
    pairs=24,
    sizes=((256, 256), (256, 176)),
    without=(),
    history=None,
    skipped=0,
):
    """Writes the report of a workspace that lacks the scores whose names start as in `without`."""
    values = {system: dict(own) for system, own in VALUES.items()}
    values["casd"] |= CONTROLS | CASD_ONLY
    values["scagan"] |= CONTROLS
    if protocol == "casd":
        values = {system: own | {"psnr_wrapped": 31.25} for system, own in values.items()}
    models = dict(zip(layout.FINAL_MODELS, sizes, strict=True))
    details = {
        "protocol": protocol,
        "size": (256, 176),
        "counts": {
            "train": {"photos": 900, "pairs": 1800, "skipped": 0},
            "test": {"photos": 12, "pairs": pairs, "skipped": skipped},
        },
        "data_hash": "e" * 64,
        "models": {
            name: {"trained": True}
            | {"size": size, "run": f"{name}-1a2b", "steps": 1500, "data_hash": "d" * 64}
            for name, size in models.items()
        },
        "scores": {
            system: {k: stored(k, v, protocol) for k, v in own.items() if not k.startswith(without)}
            for system, own in values.items()
        },
    }
    files.write_json(f"{layout.EVALUATION}/scores.json", details)
    names = [f"photo{row}.jpg" for row in range(24)]
    columns = {"source": [MARKUP, *names[1:]], "target": names[::-1]}
    if "lpips_vgg" not in without:
        columns |= {"casd/lpips_vgg": np.arange(24) / 100, "scagan/lpips_vgg": np.ones(24)}
    pq.write_table(pa.table(columns), f"{layout.EVALUATION}/pairs.parquet")
    for model in models:
        Image.new("RGB", (1064, 650), "teal").save(f"{layout.EVALUATION}/{model}_examples.png")
    for network in ("casd", "pctnet", "isnet"):
        text = (history or {}).get(network, "step\n")
        files.write_bytes(f"{layout.CURVES}/{network}.csv", text.encode())
    versions = {
        "casd": {"version": 3, "champion": True},
        "scagan": {"version": 2, "champion": False},
    }
    files.write_json(layout.REGISTERED, versions)
    write_report(layout.Places())
    return Path(layout.REPORT).read_text("utf-8")


def element(html, name):
    return re.search(rf'<(\w+)[^>]* id="{name}".*?</\1>', html, re.S)[0]


def text(html):
    return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())


def rows(html, name):
    found = re.findall("<tr.*?</tr>", element(html, name), re.S)
    cells = ([text(cell) for cell in re.findall(r"<t[hd]\b.*?</t[hd]>", r, re.S)] for r in found)
    return {first: rest for first, *rest in cells}


def our_rows(html):
    found = {t.key: [name for name in rows(html, t.key) if name.startswith("Our")] for t in TABLES}
    return {key: names for key, names in found.items() if names}


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_skipped_test_pairs_are_stated_beside_the_scores():
    html = report(skipped=3)
    assert "leave out 3 of the data set's 27 test pairs" in text(element(html, "skipped"))
    assert "24 pairs, 3 skipped" in text(element(html, "data"))
    assert "skipped" not in report()


def test_scores_stand_beside_the_baselines_with_what_repeats_them():
    html = report()
    headline = rows(html, "headline")
    assert headline["Metric"] == ["CASD", "SCA-GAN", "Copy source", "Mean image"]
    assert headline["PSNR ↑"] == ["17.50 ±0.01", "16.50 ±0.01", "12.00 ±0.01", "14.00 ±0.01"]
    assert headline["FID ↓ 1"] == ["12.50", "14.00", "8.00", "300.00"]
    assert "Wrapped PSNR" not in headline
    best = re.findall(r'class="best">([\d.]+)', html)
    assert best == ["0.7123", "17.50", "0.2000", "0.1812", "8.00"]
    assert element(html, "scores").count(FEW) == 1
    assert rows(html, "measured")["LPIPS (VGG)"] == ["24", "–", WEIGHTS]
    assert rows(html, "measured")["FID"][:2] == ["24", "30"]
    assert "24 test pairs , scored at 256×176 under the default protocol" in text(html)


def test_controls_swaps_parsing_and_runs():
    html = report()
    assert rows(html, "controls")["Shuffled sources"] == [
        "+50% 0.3000 ±0.0100",
        "+20% 0.3000 ±0.0100",
    ]
    assert rows(html, "swap-scores")["Pants"] == ["13.20", "24", "30"]
    assert FEW in element(html, "swaps")
    iou = {region: cells[0] for region, cells in rows(html, "iou").items()}
    assert (iou["Pants"], iou["Gloves"], iou["Mean"]) == ("50.0", "–", "70.0")
    assert "models:/casd/3 models:/casd@champion Run casd-1a2b Steps 1,500" in text(html)
    assert "models:/scagan/2 Run scagan-1a2b" in text(html)
    assert "d" * 64 in element(html, "casd-run")
    assert "e" * 64 in element(html, "data")


BOTH = ["Our CASD (256×256)", "Our SCA-GAN (256×176)"]


@pytest.mark.parametrize(
    ("protocol", "pairs", "expected"),
    [
        ("casd", 8570, {"casd-1": BOTH, "casd-3": BOTH[:1], "casd-4": BOTH[:1]}),
        ("scagan", 8570, {"scagan-1": BOTH}),
        ("default", 8570, {}),
        ("gfla", 8570, {}),
        ("casd", 8569, {}),
        ("scagan", 8571, {}),
    ],
)
def test_our_rows_need_the_papers_protocol_and_split(protocol, pairs, expected):
    html = report(protocol, pairs)
    assert our_rows(html) == expected
    for table in TABLES:
        shown = text(element(html, table.key))
        assert ("No row for our" in shown) == (table.key not in expected)
        assert (f"evaluation.protocol: {table.protocol}" in shown) == (protocol != table.protocol)
        assert (f"at data.path (here {pairs:,})" in shown) == (pairs != 8570)


def test_a_small_model_gets_no_row():
    html = report("casd", 8570, sizes=((64, 48), (256, 176)))
    assert our_rows(html) == {"casd-1": BOTH[1:]}
    assert "our CASD: that takes an inputs.size of at least [256, 176] (here [64, 48])" in html


def test_our_cells_are_the_papers_measures():
    html = report("casd", 8570)
    table = rows(html, "casd-1")
    assert table["Model"][2:5] == ["LPIPS (AlexNet) ↓", "Wrapped PSNR", "PSNR ↑"]
    assert table["CASD"][:5] == ["0.7248", "11.3732", "0.1936", "31.67", "-"]
    assert table[BOTH[0]] == ["0.7123", "12.5000", "0.1812", "31.25", "17.50", "-", "-", "-"]
    assert rows(html, "casd-3")[BOTH[0]][::2] == ["13.1000", "13.2000", "13.3000"]
    assert rows(html, "casd-4")[BOTH[0]] == ["50.00", *"------", "90.00", "70.00"]
    assert list(rows(html, "headline"))[2:4] == ["PSNR ↑", "Wrapped PSNR"]
    assert "not measured" not in element(html, "papers")


def test_vgg_lpips_never_stands_in_for_the_papers():
    html = report("casd", 8570, without=("lpips_alex",))
    assert rows(html, "casd-1")[BOTH[0]][2] == "-"
    assert "set evaluation.metrics: [ssim, fid, lpips_alex, psnr]" in element(html, "casd-1")


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.key)
def test_published_numbers_are_the_papers(table, shared):
    paper, number = table.key.split("-")
    printed = (shared / "papers" / f"{paper}.txt").read_text("utf-8")
    lines = re.split(rf"\n ?Table {number}[.:] ", printed)[1].split("\n\n")[1].splitlines()
    lines = [line for line in lines if re.search(r"\d\.\d", line)]
    for line, (name, cells) in zip(lines, table.rows.items(), strict=True):
        assert ("Ours" if name == table.title.split(",")[0] else name) in line.replace(" ²", "²")
        assert re.findall(r"\d+\.\d+", cells) == re.findall(r"\d+\.\d+", line)
        assert len(cells.split()) == len(table.columns)


def test_cases_are_named_and_names_stay_text():
    html = report()
    assert rows(html, "casd-best")["1"] == [MARKUP, "photo23.jpg", "0.0000"]
    assert rows(html, "casd-worst")["2"] == ["photo22.jpg", "photo1.jpg", "0.2200"]
    assert "<script" not in html


@pytest.mark.parametrize(("metric", "best"), [("lpips_vgg", 0), ("ssim", 11)])
def test_the_best_case_has_the_best_score(metric, best):
    found = cases.extremes([{"row": row, f"casd/{metric}": row / 12} for row in range(12)], "casd")
    assert (found.best[0]["row"], found.worst[0]["row"]) == (best, 11 - best)


def test_a_report_with_only_ssim_and_psnr_says_what_is_absent():
    html = report(without=("lpips_vgg", "lpips_alex", "fid"))
    assert list(rows(html, "headline")) == ["Metric", "SSIM ↑", "PSNR ↑"]
    assert 'id="controls"' not in html
    assert "FIDs were not measured" in element(html, "swaps")
    assert "To rank the pairs" in element(html, "cases")


def test_sparse_empty_and_validation_only_curves():
    html = report(history={"casd": HISTORY, "isnet": "step,validation/psnr\n0,17.5\n"})
    assert text(element(html, "casd-curves")) == (
        "Validation SSIM ↑ 0.6 L1 loss 0.25 Pairs a second 22"
    )
    assert text(element(html, "isnet-curves")) == "Validation PSNR ↑ 17.5"
    assert "PCT-Net This run took no steps" in text(html)
    series = curves.read_series(f"{layout.CURVES}/casd.csv")
    assert series["loss/l1"].tolist() == [[10, 0.5], [20, 0.25]]


def test_a_long_run_makes_a_small_chart():
    points = np.column_stack([np.arange(30_000), np.random.default_rng(0).random(30_000)])
    with Path("long.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("step", "loss/l1"), *points.tolist()])
    (chart,) = curves.charts("long.csv")
    assert chart.last == points[-1, 1]
    assert len(chart.svg) < 20_000
    assert curves.thinned(points)[0] == pytest.approx(points[:100].mean(axis=0))


def test_another_process_writes_the_same_bytes_without_torch():
    html = report(history={"casd": HISTORY})
    Path(layout.REPORT).unlink()
    Path("matplotlibrc").write_text("axes.facecolor: red")
    script = (
        "import sys; from pipeline.evaluation.report import write_report; "
        "from pipeline.config.layout import Places; write_report(Places()); "
        "assert not {'torch', 'ray', 'mlflow'} & set(sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert Path(layout.REPORT).read_text("utf-8") == html
    assert {link[:5] for link in re.findall('src="(.*?)"', html)} == {"data:"}
    assert all(f'id="{link[1:]}"' in html for link in re.findall('href="(.*?)"', html))


def test_absent_or_foreign_scores_get_a_message():
    with pytest.raises(UserError, match=r"scores\.json does not exist"):
        write_report(layout.Places())
    files.write_json(f"{layout.EVALUATION}/scores.json", {"ssim": 0.7})
    with pytest.raises(UserError, match=r"scores\.json is not as the evaluate stage writes it"):
        write_report(layout.Places())


@pytest.mark.slow
def test_the_page_fits_a_phone_and_loads_nothing(browser):
    report("casd", 8570, history={"casd": HISTORY})
    page, requests, messages = Path(layout.REPORT).absolute().as_uri(), [], []
    tab = browser.new_page(offline=True)
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: messages.append(message.text))
    tab.goto(page)
    tab.locator("summary").first.click()
    assert tab.locator("#casd-best td").first.inner_text() == MARKUP
    assert tab.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 5
    for width in (360, 1280):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") == width
    assert [url for url in requests if not url.startswith("data:")] == [page]
    assert messages == []

import json
import subprocess
import sys

import pytest
import torch
from torch.nn import functional as F

from pipeline.benchmark import ROWS, Options, chosen, measure, settings_of, timing
from pipeline.errors import UserError
from pipeline.nn.convolution import Conv

# Makes these libraries impossible to import, as on a bare GPU box.
BARE = "import sys\nsys.modules.update(ray=None, mlflow=None, dvc=None)\n"


def test_a_name_is_a_row_or_a_group():
    assert chosen([]) == ROWS
    assert chosen(["train.casd"]) == ["train.casd"]
    loading = ["load.casd", "load.scagan", "load.casd.demo", "load.scagan.demo"]
    assert chosen(["load", "infer.casd"]) == ["infer.casd", *loading]
    with pytest.raises(UserError, match=r"no train\.CASD\. Did you mean train\.casd\?"):
        chosen(["train.CASD"])


@pytest.mark.parametrize(
    ("row", "preset", "size"),
    [
        ("train.casd", "released", (256, 256)),
        ("train.casd.paper", "paper", (256, 256)),
        ("train.casd.demo", "improved", (64, 48)),
    ],
)
def test_a_rows_suffix_sets_its_preset_and_size(row, preset, size):
    settings = settings_of(row, {"compute.compile": False})
    assert (settings.preset, settings.casd.inputs.size) == (preset, size)
    assert settings.compute.compile is False


def test_a_rate_is_the_median_lap_after_the_warm_up(monkeypatch):
    clock, durations = [0.0], iter([60, 2, 9, 4])
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])
    assert timing.rate(lambda: clock.insert(0, clock[0] + next(durations)), seconds=0) == 1 / 4


def test_flops_are_two_for_each_product():
    x, kernel = torch.ones(1, 3, 6, 6), torch.ones(5, 3, 3, 3)
    assert timing.count_flops(lambda: F.conv2d(x, kernel)) == 2 * (4 * 4 * 5) * (3 * 3 * 3)


def test_both_of_winograds_gradients_are_counted():
    layer, x = Conv(64, 64, 3), torch.ones(1, 64, 32, 32, requires_grad=True)
    products, kernels = 2 * 36 * (8 * 8) * 64 * 64, 2 * 36 * 9 * 64 * 64
    assert timing.count_flops(lambda: layer(x).sum().backward()) == 3 * (products + kernels)


@pytest.mark.slow
@pytest.mark.parametrize("row", ["infer.scagan", "load.casd", "stage.edges", "score.lpips"])
def test_each_group_gives_its_figures(row):
    row, threads = f"{row}.demo", torch.get_num_threads()
    figures = measure(row, settings_of(row, {}), Options(0, 2, {}))
    torch.set_num_threads(threads)
    assert figures["per_second"] > 0
    assert figures["peak_memory_gb"] > 0
    assert (figures["utilisation"] is None) == row.startswith(("load", "stage"))


@pytest.mark.slow
def test_the_command_times_training_without_ray_or_mlflow(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(BARE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    command = sys.executable, "-c", "from pipeline.cli import main; main()", "benchmark"
    options = "--only", "train.pctnet.demo", "--batch", "2", "--seconds", "0", "--json"
    output = subprocess.run([*command, *options], capture_output=True, text=True)
    assert output.returncode == 0, output.stderr
    [(row, figures)] = json.loads(output.stdout).items()
    assert (row, figures["unit"], figures["batch"]) == ("train.pctnet.demo", "pairs", 2)
    achieved = figures["per_second"] * figures["gflop"]
    assert figures["utilisation"] == pytest.approx(achieved / figures["peak_gflop_per_second"])

from PIL import Image

from pipeline.config.sweep import Sweep
from pipeline.evaluation.sweep_outcome import Outcome
from pipeline.evaluation.sweep_report import write_sweep_report


def ended(label, status, step, lpips):
    scores = {"step": step, "seconds": 9 * step, "ssim": 0.5, "psnr": 20, "lpips_vgg": lpips}
    return Outcome(label, 0, status, validations=[scores])


def test_rows_are_ranked_with_the_mean_and_spread_of_their_furthest_seeds(tmp_path):
    outcomes = [
        ended("early", "stopped", 10, 0.1),
        *(ended("<b>", "finished", 20, lpips) for lpips in (0.2, 0.3, 0.4)),
        ended("<b>", "stopped", 10, 0.9),
        ended("broken", "failed", 10, 0.0),
        ended("best $x^$", "finished", 20, 0.25),
    ]
    table = write_sweep_report(Sweep(model="casd"), outcomes, [], str(tmp_path))
    rows = [line[2:-2].split(" | ") for line in table.splitlines()[2:6]]
    assert [(row[0], *row[3:]) for row in rows] == [
        ("best $x^$", "0.2500", "3.0", "1 finished"),
        (r"\<b>", "0.3000 ± 0.1000", "3.0", "3 finished, 1 stopped at step 10"),
        ("early", "0.1000", "1.5", "1 stopped at step 10"),
        ("broken", "", "", "1 failed"),
    ]
    with Image.open(tmp_path / "progress.png") as plot:
        colours = {colour for _, colour in plot.convert("RGB").getcolors(2**16)}
    # A colour for each row, from matplotlib's tab10.
    assert {(31, 119, 180), (255, 127, 14), (44, 160, 44), (214, 39, 40)} <= colours

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from pipeline.body import REGIONS, region_picture
from pipeline.cli import main
from pipeline.models.folder import save_model

JOBS = {"casd": "casd", "scagan": "isnet"}
WIDTH, HEIGHT = 40, 80
SOURCE_JOINTS, TARGET_JOINTS = np.random.default_rng(0).integers(2, (WIDTH, HEIGHT), (2, 18, 2))
COMMON = "--source source.png --pose pose.json --out out.png --precision fp32"
LABELS = "--source-parsing labels.png --labels lip"
CASD = f"transfer casd {COMMON} {LABELS}"
SCAGAN = f"transfer scagan {COMMON} --source-pose source.json"
TRY_ON = f"try-on casd {COMMON} {LABELS} --reference other.png --reference-parsing labels.png"
ANIMATE = f"animate casd --source source.png {LABELS} --poses pose.json --out out.gif"


def write_openpose(name, joints, confidence=1):
    values = np.c_[joints, np.full(18, confidence)].flatten().tolist()
    Path(name).write_text(json.dumps({"people": [{"pose_keypoints_2d": values}]}))


@pytest.fixture(scope="module")
def models(tiny_settings, seeded_model):
    settings = tiny_settings()
    blueprints = {name: settings.blueprint(job) for name, job in JOBS.items()}
    blueprints["improved"] = tiny_settings(preset="improved").blueprint("casd")
    return {name: seeded_model(blueprint) for name, blueprint in blueprints.items()}


@pytest.fixture
def transfer(models, tmp_path, monkeypatch):
    """Runs the command in a folder of inputs, and returns its picture. A later option wins."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    for name, folder in models.items():
        Path(name).symlink_to(folder)
    random = np.random.default_rng(0)
    for name in ("source.png", "other.png"):
        Image.fromarray(random.integers(256, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)).save(name)
    Image.fromarray(random.integers(20, size=(HEIGHT, WIDTH), dtype=np.uint8)).save("labels.png")
    write_openpose("source.json", SOURCE_JOINTS)
    write_openpose("pose.json", TARGET_JOINTS)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["posewright", *arguments.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        if ended.value.code:
            raise ended.value
        return read(next(Path().glob("out.*")))

    return run


def read(name):
    with Image.open(name) as image:
        image.load()
        return image


@pytest.mark.parametrize("fit", ["stretch", "pad", "crop"])
@pytest.mark.parametrize("command", [CASD, SCAGAN], ids=JOBS)
def test_the_result_has_the_sources_proportions_at_the_models_height(
    transfer, tiny_settings, seeded_model, command, fit
):
    _, name, options = command.split(maxsplit=2)
    blueprint = tiny_settings(**{name: {"inputs": {"fit": fit}}}).blueprint(JOBS[name])
    Path("fitted").symlink_to(seeded_model(blueprint))
    result = transfer(f"transfer fitted {options}")
    assert (result.format, result.mode, result.size) == ("PNG", "RGB", (16, 32))
    assert result.info["Software"] == f"posewright ({name}, run seeded)"


@pytest.mark.parametrize("command", [CASD, SCAGAN], ids=JOBS)
def test_the_pose_decides_the_result_in_either_format(transfer, command):
    rows = [
        f"{name}:{joints[:, 1].tolist()}:{joints[:, 0].tolist()}\n"
        for name, joints in (("source.png", SOURCE_JOINTS), ("target.png", TARGET_JOINTS))
    ]
    Path("joints.csv").write_text("".join(["name:keypoints_y:keypoints_x\n", *rows]))
    result = transfer(command)
    assert transfer(f"{command} --pose joints.csv --source-pose joints.csv") == result
    assert transfer(f"{command} --pose joints.csv#source.png") != result


def test_the_seed_decides_scagans_noise(transfer):
    assert transfer(f"{SCAGAN} --seed 1") == transfer(f"{SCAGAN} --seed 1") != transfer(SCAGAN)


def test_source_attention_takes_the_joints_of_the_source_and_of_the_reference(transfer):
    command = f"{TRY_ON.replace('casd', 'improved')} --part upper --source-pose"
    pictures = [
        transfer(f"{command} {own}.json --reference-pose {theirs}.json").tobytes()
        for own, theirs in (("source", "source"), ("source", "pose"), ("pose", "source"))
    ]
    assert len(set(pictures)) == 3


def test_each_part_comes_from_its_own_reference(transfer):
    upper, both = transfer(f"{TRY_ON} --part upper"), transfer(f"{TRY_ON} --part upper,head")
    assert transfer(CASD) != upper != both
    assert transfer(f"{TRY_ON} --part head --part upper") == both
    own_head = "--reference source.png --reference-parsing labels.png --part upper --part head"
    assert transfer(f"{TRY_ON} {own_head}") == upper
    assert transfer(f"{TRY_ON} --part upper --blend 0") == transfer(CASD)


def test_animate_writes_a_gif(transfer):
    assert transfer(ANIMATE).format == "GIF"


def test_bf16_is_near_fp32(transfer):
    exact, mixed = (np.array(transfer(f"{CASD} --precision {p}"), int) for p in ("fp32", "bf16"))
    assert 0 < np.abs(mixed - exact).mean() < 4


@pytest.mark.parametrize("fit", ["stretch", "pad", "crop"])
def test_parsing_out_holds_the_predicted_regions(transfer, tiny_settings, seeded_generator, fit):
    blueprint = tiny_settings(casd={"inputs": {"fit": fit}}).blueprint("casd")
    generator, legs = seeded_generator(blueprint).eval(), REGIONS.index("legs")
    with torch.no_grad():
        generator.casd_blocks[-1].pose_projection.bias[legs] = 1000
    save_model("all-legs", blueprint, generator.state_dict(), {})
    transfer(f"transfer all-legs {COMMON} {LABELS} --parsing-out regions.png")
    regions = read("regions.png")
    assert regions.size == (16, 32)
    assert regions.getpalette() == region_picture(np.array(regions)).getpalette()
    # What the crop cut off is background.
    assert set(np.unique(regions)) == ({0, legs} if fit == "crop" else {legs})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"transfer absent {COMMON}", "absent is not a model folder"),
        (f"transfer source.png {COMMON}", "source.png is not a model folder"),
        (f"{CASD} --source absent.jpg", "absent.jpg does not exist"),
        (f"{CASD} --source pose.json", "pose.json is not an image"),
        (f"{CASD} --source casd", "casd cannot be read"),
        (f"{CASD} --pose absent.json", "absent.json does not exist"),
        (f"{CASD} --pose casd/config.json", "config.json is not OpenPose's"),
        (f"{CASD} --pose other.png", "no annotator .* the pose in other.png"),
        (f"{CASD} --pose far.json", "does not lie on the photo, which is 40 wide and 80 high"),
        (f"{CASD} --pose fractions.json", "Give them in the photo's pixels"),
        (f"{CASD} --pose blank.json", "blank.json has no joints"),
        (f"{CASD} --source-parsing absent.png", "absent.png does not exist"),
        (f"{CASD} --source-parsing source.png", "source.png has over 256 colours"),
        (f"{CASD} --out out.jpg", "out.jpg needs a name that ends in .png"),
        (f"{CASD} --out=", "An output needs a name"),
        (f"{SCAGAN} --source-pose other.png", "other.png is a photo. Give a keypoint file"),
        ("export-pairs casd --sources absent --out pairs", "absent is not a file or a folder"),
        (f"{CASD} --out source.png", "source.png is named twice"),
        (f"{CASD} --parsing-out out.png", "out.png is named twice"),
        (f"{CASD} --out pose.json/out.png", "pose.json/out.png cannot be written"),
        (f"transfer casd {COMMON}", "Give --annotator, or .*--source-parsing"),
        (f"transfer scagan {COMMON}", "Give --annotator, or .*--source-pose"),
        (f"transfer casd {COMMON} --annotator casd", "casd is not an annotator's folder"),
        (f"transfer models:/casd@champion {COMMON}", "there is no mlflow.db here"),
        (f"{SCAGAN} --source-pose far.json", "far.json does not lie on the photo"),
        (f"{SCAGAN} --parsing-out regions.png", "Only CASD predicts a parsing map"),
        (f"{CASD} --edges-out edges.png", "Only SCA-GAN transfers edges"),
        (f"{TRY_ON.replace('casd', 'scagan')} --part upper", "SCA-GAN cannot try on"),
        (f"{TRY_ON} --part upper --out other.png", "other.png is named twice"),
        (f"{TRY_ON} --part upper --part upper", "Name each --part once"),
        (f"{TRY_ON} --part upper,head --reference source.png", "a --reference-parsing for each"),
        (f"{ANIMATE} --out out.png", "ends in .gif or .mp4"),
        (f"{ANIMATE} --poses out.gif", "out.gif is named twice"),
        ("export-pairs scagan --sources . --out pairs", "SCA-GAN predicts no parsing map"),
        ("studio", "There is no models/casd here"),
    ],
    ids=lambda text: text.replace(COMMON, ""),
)
def test_a_mistake_gets_one_line_and_writes_nothing(transfer, arguments, message):
    write_openpose("far.json", TARGET_JOINTS * 10)
    write_openpose("fractions.json", TARGET_JOINTS / (WIDTH, HEIGHT))
    write_openpose("blank.json", TARGET_JOINTS, confidence=0)
    before = set(Path().iterdir())
    with pytest.raises(SystemExit, match=f"^error: .*{message}") as ended:
        transfer(arguments)
    assert "\n" not in ended.value.code
    assert set(Path().iterdir()) == before


def test_help_imports_no_torch():
    script = "import sys; sys.modules['torch'] = None; from pipeline.cli import main; main()"
    arguments = [sys.executable, "-c", script, "try-on", "--help"]
    shown = subprocess.run(arguments, capture_output=True, text=True, timeout=60)
    assert shown.returncode == 0, shown.stderr
    assert "Usage" in shown.stdout

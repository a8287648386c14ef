import json

import numpy as np
import pytest
import safetensors.torch
import typer
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from typer.testing import CliRunner

from pipeline.cli.score import score
from pipeline.errors import UserError

PHOTO = data.astronaut()
PIXEL_METRICS = ("--metrics", "ssim,psnr")


def run(*arguments):
    app = typer.Typer()
    app.command()(score)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def crop(number, shift=0):
    return PHOTO[60 + shift : 124 + shift, 10 * number : 10 * number + 48]


def write_pairs(folder, count):
    generated, real = folder / "generated", folder / "real"
    generated.mkdir()
    real.mkdir()
    for number in range(count):
        Image.fromarray(crop(number)).save(real / f"id_{number}_2_side.png")
        result = generated / f"id_0_2_side_2_id_{number}_2_side_vis.png"
        Image.fromarray(crop(number, shift=1)).save(result)
    return generated, real


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return write_pairs(tmp_path, 2)


def test_json_agrees_with_scikit_image_and_names_the_files_left_over(tmp_path):
    generated, real = write_pairs(tmp_path, 37)
    Image.fromarray(crop(0)).save(generated / "stray.png")
    Image.fromarray(crop(0)).save(real / "spare.png")
    result = run(generated, real, *PIXEL_METRICS, "--json")
    report = json.loads(result.stdout)
    pairs = [(crop(number), crop(number, shift=1)) for number in range(37)]
    options = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
    assert report.pop("details")["ssim"]["count"] == 37
    assert report == {
        "ssim": pytest.approx(np.mean([structural_similarity(*p, **options) for p in pairs])),
        "psnr": pytest.approx(np.mean([peak_signal_noise_ratio(*p) for p in pairs])),
        "protocol": "default",
        "unmatched": ["stray.png"],
        "unused": ["spare.png"],
    }
    assert all(text in result.stderr for text in ("stray.png", "spare.png", "37/37"))


def test_identical_folders_give_strict_json(folders):
    result = run(folders[1], folders[1], *PIXEL_METRICS, "--json")
    assert json.loads(result.stdout, parse_constant=pytest.fail)["psnr"] == 100


def test_a_protocol_with_a_size_takes_unequal_images(folders):
    Image.fromarray(PHOTO).save(folders[1] / "id_1_2_side.png")
    with pytest.raises(UserError, match=r"id_1_2_side\.png is 512 high.*--protocol"):
        run(*folders, *PIXEL_METRICS)
    lines = run(*folders, *PIXEL_METRICS, "--protocol", "casd").stdout.splitlines()
    assert lines[0] == "2 pairs, casd protocol"
    assert [line.split()[0] for line in lines[1:4]] == ["ssim", "psnr", "psnr_wrapped"]


def test_a_strip_of_images_is_not_squeezed_into_one(folders):
    Image.fromarray(np.hstack([crop(0)] * 5)).save(folders[0] / "id_1_2_side.png")
    with pytest.raises(UserError, match="strip"):
        run(*folders, *PIXEL_METRICS, "--protocol", "gfla")


@pytest.mark.parametrize(("kept", "cause"), [(0, "is empty"), (200, "cannot be read as an image")])
def test_an_unreadable_file_is_named(folders, kept, cause):
    file = folders[1] / "id_1_2_side.png"
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(UserError, match=rf"real/id_1_2_side\.png {cause}.*Replace"):
        run(*folders, *PIXEL_METRICS)


def test_a_missing_folder_is_named(folders):
    with pytest.raises(UserError, match="absent cannot be listed"):
        run(folders[0] / "absent", folders[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--protocol pidm", "Choose from default, casd"),
        ("--metrics ssim,lpips", "'lpips'.*lpips_vgg, lpips_alex"),
        ("--protocol gfla", "--reference DIR"),
        ("--reference train", "Leave out --reference"),
        ("--weights alexnet.pth", "NAME=FILE"),
        ("--weights resnet=x.pth", "Choose from.*alexnet"),
        ("--metrics lpips_alex --weights alexnet=absent.pth", r"absent\.pth does not exist"),
    ],
)
def test_mistaken_options(folders, options, message):
    with pytest.raises(UserError, match=message):
        run(*folders, *options.split())


@pytest.mark.slow
def test_default_metrics_and_the_cached_reference(pretrained, folders):
    first, again = (run(folders[1], folders[1], "--json") for _ in range(2))
    assert "Reference set" in first.stderr
    assert "Reference set" not in again.stderr
    assert first.stdout == again.stdout
    report = json.loads(first.stdout)
    assert list(report["details"]) == ["ssim", "psnr", "lpips_vgg", "fid", "kid"]
    assert (report["lpips_vgg"], report["fid"]) == pytest.approx((0, 0), abs=1e-3)


@pytest.mark.slow
def test_fid_against_training_photos_with_local_weights(pretrained, folders, tmp_path):
    train = tmp_path / "train"
    train.mkdir()
    file = tmp_path / "mine.safetensors"
    safetensors.torch.save_file(pretrained("inception_v3"), file)
    options = ["--protocol", "gfla", "--metrics", "fid", "--weights", f"inception_v3={file}"]
    found = []
    for shift in (0, 200):  # the same names, with other content
        for number in range(3):
            Image.fromarray(crop(number, shift)).save(train / f"{number}.png")
        result = run(*folders, *options, "--reference", train, "--json")
        found.append(json.loads(result.stdout)["details"]["fid"])
    assert (found[0]["count"], found[0]["reference_count"]) == (2, 3)
    assert "sha256:" in found[0]["weights"]
    assert found[0]["value"] < found[1]["value"]

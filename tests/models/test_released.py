"""The `released` preset against what the authors' generators returned."""

import runpy

import numpy as np
import pytest
import torch
from PIL import Image

from pipeline.data.geometry import place
from pipeline.data.images import read_photo
from pipeline.data.people import make_batch, placed_person
from pipeline.data.reading.keypoints import read_poses
from pipeline.data.reading.maps import decode_map
from pipeline.errors import UserError
from pipeline.models.folder import load_model, read_config, unpack
from pipeline.models.released import import_checkpoint
from pipeline.nn.device import choose_device

pytestmark = pytest.mark.slow
INSIDE = "edge_generator.model_edge."


@pytest.fixture(scope="module")
def state_dict(shared):
    return runpy.run_path(shared / "released/make_checkpoint.py")["state_dict"]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return choose_device(request.param, "fp32")


def imported(state, folder):
    folder.mkdir(exist_ok=True)
    torch.save(state, folder / "authors.pth")
    import_checkpoint(folder / "authors.pth", folder / "model")
    (folder / "authors.pth").unlink()
    return folder / "model"


def reference_batch(folder):
    photo = read_photo(folder / "source.png")
    joints = {pose.photo: pose.joints for pose in read_poses(folder / "keypoints.csv")}
    placement = place(photo.size, photo.size[::-1], "stretch")
    parsing = folder / "source_parsing.png"
    labels = decode_map(parsing.read_bytes(), parsing).labels if parsing.exists() else None
    source = placed_person(placement, photo, joints["source.png"], labels)
    if labels is None:
        source = source.with_edges(Image.open(folder / "source_edges.png").convert("L"))
    return make_batch([source], [source._replace(joints=joints["target.png"])], [[0]])


def assert_matches(folder, found, tolerances):
    expected = np.load(folder / "expected.npz")
    assert set(expected) == set(found)
    gaps = {
        name: float(np.abs(found[name].cpu().numpy() - expected[name]).max()) for name in expected
    }
    print(gaps)
    assert all(gap <= tolerances.get(name, 1e-3) for name, gap in gaps.items()), gaps


@pytest.fixture(scope="module")
def casd(state_dict, tmp_path_factory):
    return imported(state_dict("casd"), tmp_path_factory.mktemp("casd"))


def test_casd_matches_every_reference_array(shared, casd, device):
    folder = shared / "released/casd"
    generator, batch = device.hold(load_model(casd)), reference_batch(folder).to(device.place)
    generated = generator(batch)
    found = {
        "pose_input": generated.pose[0],
        "style": generator.encode(batch.source)[0],
        "attention_logits": torch.cat(generated.attention_logits),
        "image": generated.image[0],
    }
    assert_matches(folder, found, {"attention_logits": 1e-2})


def test_scagan_matches_every_reference_array(shared, state_dict, tmp_path, device):
    folder = shared / "released/scagan"
    generator = device.hold(load_model(imported(state_dict("scagan"), tmp_path)))
    noise = torch.from_numpy(np.load(folder / "expected.npz")["noise"])
    batch = reference_batch(folder)._replace(noise=noise[None]).to(device.place)
    generated = generator(batch)
    found = {
        "noise": noise,
        "patch_input": generator.source_pose(batch)[0],
        "edges": generated.edges[0],
        "style": generator.style_encoder(batch.source.photo())[0],
        "image": generated.image[0],
    }
    assert_matches(folder, found, {})


def test_pctnet_alone_gives_the_reference_edges(shared, state_dict, tmp_path):
    whole = state_dict("scagan")
    state = {
        key.removeprefix(INSIDE): tensor
        for key, tensor in whole.items()
        if key.startswith(INSIDE) and "num_batches" not in key
    }
    folder = shared / "released/scagan"
    edges = load_model(imported(state, tmp_path))(reference_batch(folder)).image[0]
    np.testing.assert_allclose(edges, np.load(folder / "expected.npz")["edges"], atol=1e-3)


def test_a_prefix_and_stale_statistics_change_nothing(state_dict, casd, tmp_path):
    state = state_dict("casd") | {"enc_content.block0.model.0.running_mean": torch.zeros(30)}
    folder = imported({f"module.{key}": tensor for key, tensor in state.items()}, tmp_path)
    assert read_config(folder)[0] == read_config(casd)[0]
    torch.testing.assert_close(*(unpack(f / "model.safetensors") for f in (folder, casd)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("dec.key3_conv.weight"), "lacks dec.key3_conv.weight"),
        (lambda state: state.update({"dec.fc.fc.weight": torch.ones(3, 3)}), r"shape \[3, 3\]"),
        (lambda state: (state.clear(), state.update(a=torch.ones(1))), "another model: it lacks"),
        (lambda state: state.update(model=torch.nn.ReLU()), "Python objects"),
    ],
)
def test_another_file_is_told_what_it_lacks(state_dict, tmp_path, change, message):
    state = state_dict("casd")
    change(state)
    with pytest.raises(UserError, match=message):
        imported(state, tmp_path)
    assert not (tmp_path / "model").exists()

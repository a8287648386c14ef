import json

import pytest
import torch

from pipeline.errors import UserError
from pipeline.models.folder import load_model, read_config, save_model


@pytest.mark.parametrize("job", ["casd", "pctnet", "isnet"])
@torch.no_grad()
def test_a_folder_gives_back_the_same_generator(
    tiny_settings, seeded_generator, random_batch, tmp_path, job
):
    blueprint = tiny_settings(preset="released").blueprint(job)
    generator, batch = seeded_generator(blueprint), random_batch(blueprint, 2)
    generator(batch)  # moves the batch norms' stored statistics
    save_model(tmp_path, blueprint, generator.state_dict(), {"run": "first"})
    assert {file.name for file in tmp_path.iterdir()} == {"config.json", "model.safetensors"}
    assert read_config(tmp_path) == (blueprint, {"run": "first"})
    assert torch.equal(load_model(tmp_path)(batch).image, generator.eval()(batch).image)


@pytest.fixture
def folder(tiny_settings, seeded_model):
    return seeded_model(tiny_settings().blueprint("pctnet"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda config: config.update(format_version=2), "format version 2.*reads version 1"),
        (lambda config: config.pop("format_version"), "is not a model folder"),
        (lambda config: config.pop("blueprint"), "is not a model folder"),
        (lambda config: config["blueprint"].update(model="other"), "does not describe a model"),
        (lambda config: config["blueprint"]["pctnet"].update(width=5), "does not fit"),
    ],
)
def test_a_wrong_config_is_refused(folder, change, message):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match=message):
        load_model(folder)


def test_weights_that_are_cut_short_or_absent_are_named(folder):
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        load_model(folder)
    weights.unlink()
    with pytest.raises(UserError, match=r"model\.safetensors does not exist"):
        load_model(folder)

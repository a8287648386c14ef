import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from pipeline.config.params import make_settings, read_params
from pipeline.config.presets import PRESETS, preset_values
from pipeline.config.settings import Settings
from pipeline.errors import UserError

ROOT = Path(__file__).parents[2]


def flat(values, prefix=""):
    found = {}
    for key, value in values.items():
        nested = isinstance(value, dict) and value
        found |= flat(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return found


DEFAULTS = flat(preset_values("paper"))


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "params.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_params(tmp_path / "params.yaml")

    return read


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("casd: {training: {step: 3}}", "casd.training.step: unknown key. Did you mean steps?"),
        ("SEED: 3", "SEED: unknown key. Did you mean seed?"),
        ("scagan: {colour: red}", "scagan.colour: unknown key. The keys here are inputs."),
        ("2020-01-01: 3", "2020-01-01: unknown key."),
        ("seed: true", "seed: should be a valid integer (found true)"),
        ("seed: 1.5", "seed: should be a valid integer (found 1.5)"),
        ("seed: '8'", 'seed: should be a valid integer, without quotes (found "8")'),
        ("edges:\n  sigma: 0,8", 'edges.sigma: should be a valid number (found "0,8")'),
        ("edges: {sigma: .inf}", "edges.sigma: should be a finite number"),
        ("preset: Papér", "preset: should be 'paper', 'released' or 'improved' (found \"Papér\")"),
        ("isnet: {training: {batch: 0}}", "isnet.training.batch: should be greater than 0"),
        ("{preset: improved, isnet: {losses: {l1: 0}}}", "isnet: with vgg_from or adversarial_"),
        ("compute: {workers: 0}", "compute.workers: should be greater than 0 (found 0); or"),
        ("casd: {inputs: {size: [64]}}", "casd.inputs.size: should have two values"),
        ("casd: {inputs: {size: [64, 50]}}", "casd.inputs.size: height and width must be"),
        ("scagan: {inputs: {size: [64, 48]}}", "isnet.network.downsamplings halves the 48"),
    ],
)
def test_a_mistake_gets_one_line_with_its_key_and_cause(read, text, line):
    with pytest.raises(UserError) as error:
        read(text)
    heading, only = str(error.value).splitlines()
    assert heading.endswith("params.yaml needs correcting:")
    assert line in only


def test_all_mistakes_are_reported_at_once(read):
    with pytest.raises(UserError, match=r"\n  seed: .*\n  edges\.k: .*$"):
        read("seed: -1\nedges: {k: 1}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must hold `key: value`"),
        ("data:\n\tseed: 1", r"line 2.*\n.*not tabs"),
        ("preset:\xa0paper\nseed: 1", "no-break spaces"),
        ("seed: 1\nseed: 2", r'duplicate key "seed".*\n.*line 2.*\nSave'),
        (b"# caf\xe9\nseed: 1", "Save it as UTF-8"),
        ("seed: 2020-13-45", "not valid YAML: month"),
        ("seed: &loop [*loop]", "not valid YAML"),
    ],
)
def test_a_file_that_is_not_settings_is_refused(read, text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


def test_a_missing_or_unreadable_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"params\.yaml does not exist.*posewright init"):
        read_params(tmp_path / "params.yaml")
    with pytest.raises(UserError, match="cannot be read"):
        read_params(tmp_path)


def test_an_exponent_makes_a_number(read):
    training = read("casd: {training: {learning_rate: 1e-4, steps: 2.5e5}}").casd.training
    assert (training.learning_rate, training.steps) == (0.0001, 250_000)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_demos_file_reads_the_same_from_windows(read, encoding):
    text = (ROOT / "params.yaml").read_text()
    assert read(text.replace("\n", "\r\n").encode(encoding)) == read(text) != Settings()


def test_an_empty_section_keeps_the_defaults(read):
    assert read("casd:\n  training:\nedges:\n") == Settings()


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_changes_its_own_options_and_no_others(preset):
    values = flat(make_settings({"preset": preset}).model_dump(mode="json"))
    assert values == DEFAULTS | flat(PRESETS[preset]) | {"preset": preset}


def test_a_written_value_wins_and_leaves_its_neighbours_to_the_preset(read):
    network = read("preset: released\npctnet: {network: {width: 128}}").pctnet.network
    assert (network.width, network.blocks, network.patch_radius) == (128, 6, 20)


@given(
    st.sampled_from(sorted(DEFAULTS)),
    st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.lists(st.none())),
)
def test_any_value_is_kept_as_written_or_refused_by_its_key(key, value):
    written = value
    for part in reversed(key.split(".")):
        written = {part: written}
    try:
        outcome = flat(make_settings(written).model_dump(mode="json"))[key]
    except UserError as error:
        outcome = error
    if isinstance(outcome, UserError):
        assert key in str(outcome)
    elif isinstance(outcome, float):
        assert outcome == float(value)
    else:
        assert outcome == value or (value, outcome) == (None, {})


def test_the_docs_give_every_key_with_its_default():
    """A heading names the sections of its table. A row has one default, or one for each."""
    documented, sections = {}, []
    for line in (ROOT / "docs/settings.md").read_text().splitlines():
        if line.startswith("#"):
            sections = [f"{name}." for name in re.findall("`(.+?)`", line)] or [""]
        elif row := re.fullmatch(r"\| `([\w.]+)` \| (`[^|]+`) \| .+ \|", line):
            values = [YAML(typ="safe").load(text) for text in re.findall("`(.+?)`", row[2])]
            values *= len(sections) if len(values) == 1 else 1
            documented |= {s + row[1]: v for s, v in zip(sections, values, strict=True)}
    assert sorted(documented) == sorted(DEFAULTS)
    for key, default in DEFAULTS.items():
        rounded = pytest.approx(default, rel=1e-3) if isinstance(default, float) else default
        assert documented[key] == rounded, key

import pytest

from pipeline.errors import UserError
from pipeline.integrations.preflight import check_settings


def training(**values):
    return {"training": values}


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": {"path": "~/photos"}}, "data.path: DVC does not expand ~"),
        ({"backbones": {"files": {"vgg19": "x.pth"}}}, "files.vgg19: there is no file x.pth"),
        ({"casd": {"inputs": {"size": [512, 352]}}}, "shorter_side: .* 352 or more"),
        ({"evaluation": {"size": [24, 24]}}, "lpips_alex needs at least 31"),
        ({"compute": {"workers": 4}}, "more workers than isnet's 3 pairs"),
        ({"casd": training(resume_from="casd-1")}, "resume_from: .*runs has no run casd-1"),
        ({"casd": training(init_from="./models/casd/")}, "DVC deletes ./models/casd/"),
        ({"casd": training(init_from=".")}, "init_from: . is not a model folder"),
        ({"annotator": {"folder": "models/annotator"}}, "annotator.folder: DVC deletes"),
        ({"annotator": {"folder": "."}}, "annotator.folder: . holds no annotator"),
        ({"tracking": {"uri": "nonsense://x"}}, "tracking.uri: MLflow cannot be used"),
    ],
)
def test_what_would_fail_later_is_refused_now(tiny_settings, changes, message):
    with pytest.raises(UserError, match=message):
        check_settings(tiny_settings(**changes))


def test_a_scagan_start_must_keep_its_pctnet(tiny_settings, seeded_model):
    start = training(init_from=str(seeded_model(tiny_settings().blueprint("isnet"))), steps=0)
    check_settings(tiny_settings(isnet=start, pctnet=start))
    with pytest.raises(UserError, match=r"(?s)pctnet.training.init_from.*pctnet.training.steps"):
        check_settings(tiny_settings(isnet=start))

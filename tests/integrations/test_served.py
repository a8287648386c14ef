"""`mlflow models serve`, with a really trained annotator packed into the model."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from PIL import Image
from typer.testing import CliRunner

from pipeline import load
from pipeline.cli import app
from pipeline.data.images import encode_png
from pipeline.integrations.packing import log_model
from pipeline.integrations.store import mlflow

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("annotator")]
LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture(scope="module")
def served(taught, tiny_settings, seeded_model, tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    folder = seeded_model(tiny_settings().blueprint("casd"))
    with chdir(root), pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{root}/mlflow.db")
        mlflow.set_tracking_uri(uri)
        mlflow.set_experiment("served")
        with mlflow.start_run():
            logged = log_model("casd", str(folder), str(taught.folder), "A card.")
        version = mlflow.register_model(logged.model_uri, "casd").version
        mlflow.MlflowClient().set_registered_model_alias("casd", "champion", version)
        mlflow.set_tracking_uri(None)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"mlflow models serve -m models:/casd@champion --env-manager local --port {port}"
    own = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "MLFLOW_TRACKING_URI": uri}
    server = subprocess.Popen(command.split(), cwd=root, env=os.environ | own, process_group=0)
    try:
        deadline = time.monotonic() + 120
        while not answers(f"http://127.0.0.1:{port}/ping"):
            assert server.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.2)
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{port}/invocations", folder=folder, pid=server.pid
        )
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture(scope="module")
def photos(taught):
    return sorted((taught.mannequins / "test").glob("*front.jpg"))


def answers(url):
    with suppress(OSError), LOCAL.open(url):
        return True


def encoded(file):
    return base64.b64encode(file if isinstance(file, bytes) else file.read_bytes()).decode()


def post(served, records, form="dataframe_records", **params):
    body = json.dumps({form: records, "params": params}).encode()
    request = urllib.request.Request(served.url, body, {"Content-Type": "application/json"})
    try:
        reply = LOCAL.open(request)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, json.load(reply)


def test_command_python_and_http_give_the_same_file(served, taught, photos, tmp_path):
    source, pose, top = photos
    model, out = load(served.folder, taught.folder), tmp_path / "out.png"
    common = [served.folder, "--annotator", taught.folder, "--source", source, "--out", out]
    worn = {"reference": encoded(top), "part": "upper,head", "blend": 0.5}
    options = ["--reference", top, "--part", "upper", "--part", "head", "--blend", 0.5]
    for result, record, command in [
        (model.transfer(source, pose), {"pose": encoded(pose)}, ["transfer", "--pose", pose]),
        (model.try_on(source, blend=0.5, upper=top, head=top), worn, ["try-on", *options]),
    ]:
        CliRunner().invoke(app, [*map(str, command + common)], catch_exceptions=False)
        status, reply = post(served, [{"source": encoded(source), **record}])
        assert status == 200, reply
        [prediction] = reply["predictions"]
        assert base64.b64decode(prediction["image"]) == out.read_bytes() == result.png()
        assert base64.b64decode(prediction["parsing"]) == result.png("parsing")


def test_records_may_differ_and_a_crowd_is_noted(served, photos):
    crowd = Image.new("RGB", (400, 160), (246, 246, 244))
    with Image.open(photos[0]) as near, Image.open(photos[1]) as far:
        crowd.paste(near, (250, 20))
        crowd.paste(far.resize((75, 100)), (40, 40))
    source, other = encoded(photos[0]), encoded(photos[1])
    records = [
        {"source": encoded(encode_png(crowd)), "pose": other},
        {"source": source, "reference": other, "part": "lower", "blend": 1},
    ]
    status, reply = post(served, records)
    assert status == 200, reply
    notes = [prediction["notes"] for prediction in reply["predictions"]]
    assert notes == ["source shows 2 people. The largest is taken.", ""]
    assert post(served, records, "inputs") == (200, reply)


def test_a_bad_request_gets_a_400_that_names_the_cause(served, photos):
    good = {"source": encoded(photos[0]), "pose": encoded(photos[1])}
    for records, params, cause in [
        ([{"pose": good["pose"]}], {}, "A record needs source"),
        ([good | {"refrence": good["pose"]}], {}, "not 'refrence'"),
        ([good | {"source": str(photos[0])}], {}, "cannot be a path or a URL"),
        ([good | {"source": encoded(b"text")}], {}, "source is not an image"),
        ([good | {"pose": str(photos[1])}], {}, "cannot be a path or a URL"),
        ([good | {"pose": [1, 2]}], {}, "pose must be a file's content"),
        ([good | {"part": 3, "reference": good["pose"]}], {}, "must be text"),
        ([good] * 33, {}, "1 to 32 records"),
        ([good], {"seed": -1}, "The seed must be 0 or more"),
    ]:
        status, reply = post(served, records, **params)
        assert status == 400
        assert cause in reply["message"]
    assert post(served, [good])[0] == 200


def test_200_requests_8_at_a_time_succeed_with_flat_memory(served, taught, photos):
    joints = np.c_[np.linspace((20, 10), (70, 120), 18), np.ones(18)].ravel().tolist()
    record = {
        "source": encoded(photos[0]),
        "source_parsing": encoded(taught.mannequins / f"semantic_merge3/{photos[0].stem}.png"),
        "pose": {"people": [{"pose_keypoints_2d": joints}]},
    }

    def memory_after(count):
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(lambda _: post(served, [record]), range(count)))
        assert replies == [(200, replies[0][1])] * count
        return sum(own.memory_info().rss for own in psutil.Process(served.pid).children(True))

    warm = memory_after(40)
    assert memory_after(160) - warm < 4 * 2**20

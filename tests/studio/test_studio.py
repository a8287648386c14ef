"""`posewright studio` in a workspace, driven through Chromium."""

import base64
import http.client
import io
import re
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from pipeline import load

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("annotator")]
WRIST, ELBOW = 4, 3


@pytest.fixture
def workspace(taught, tiny_settings, seeded_model, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "params.yaml").write_text("seed: 0")
    (tmp_path / "data").symlink_to(taught.mannequins.parent)
    (tmp_path / "models/annotator").symlink_to(taught.folder)
    for name, job in (("casd", "casd"), ("scagan", "isnet")):
        (tmp_path / "models" / name).symlink_to(seeded_model(tiny_settings().blueprint(job)))
    return tmp_path


@pytest.fixture
def studio(workspace):
    """Its address. It listens on loopback alone."""
    command = Path(sys.executable).with_name("posewright"), "studio"
    with subprocess.Popen(command, cwd=workspace, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
            connections = psutil.Process(server.pid).net_connections()
            assert {connection.laddr.ip for connection in connections} == {"127.0.0.1"}
        finally:
            server.kill()


def picture(page, title="CASD"):
    uri = page.locator(f'[data-model="{title}"] .image').get_attribute("src")
    return base64.b64decode(uri.partition(",")[2])


def pixels(content):
    return np.array(Image.open(io.BytesIO(content)), int)


@contextmanager
def redrawn(page):
    read = "document.querySelector('.results').innerHTML"
    before = page.evaluate(read)
    yield
    page.wait_for_function(f"before => {read} != before", arg=before)


def joint(page, number):
    circle = page.locator(f'#pose [data-joint="{number}"]')
    return np.array([float(circle.get_attribute(axis)) for axis in ("cx", "cy")])


def drag(page, number, by):
    """`by` is in the photo's pixels."""
    box = page.locator(f'#pose [data-joint="{number}"]').bounding_box()
    start = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    scale = page.locator("#pose .stage svg").evaluate("svg => svg.getScreenCTM().a")
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*(start + np.multiply(by, scale)), steps=3)
    page.mouse.up()


def reply_to(studio, path, **headers):
    with closing(http.client.HTTPConnection(studio.split("/")[2])) as connection:
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as reply:
            return reply.status, reply.getheader("Access-Control-Allow-Origin")


def test_a_visit(browser, studio, workspace, taught):
    page, foreign, errors = browser.new_page(viewport={"width": 1400, "height": 900}), [], []
    page.route(
        lambda url: not url.startswith(studio),
        lambda route: (foreign.append(route.request.url), route.abort()),
    )
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(studio)

    # It opens on examples, with both models' pictures.
    assert pixels(picture(page)).shape == pixels(picture(page, "SCA-GAN")).shape == (32, 24, 3)
    assert page.locator("#results :is(.parsing, .edges)").count() == 2
    assert page.locator("#source .examples button").count() == 6

    source, pose, top = sorted((taught.mannequins / "test").glob("*front.jpg"))[::-1]
    for panel, photo in (("source", source), ("pose", pose)):
        with redrawn(page):
            page.locator(f"#{panel} input").set_input_files(photo)
    model = load(workspace / "models/casd")
    assert picture(page) == model.transfer(source, pose).png()

    # An elbow carries its wrist, and the picture is that of the new joints.
    joints = model.person(pose).joints.copy()
    with redrawn(page):
        drag(page, ELBOW, (-6, -20))
    assert joint(page, ELBOW) - joints[ELBOW] == pytest.approx((-6, -20), abs=0.6)
    assert joint(page, WRIST) - joints[WRIST] == pytest.approx((-6, -20), abs=0.6)
    joints[[ELBOW, WRIST]] = joint(page, ELBOW), joint(page, WRIST)
    with redrawn(page):
        drag(page, WRIST, (0, 134 - joints[WRIST, 1]))  # into the tray
    joints[WRIST] = np.nan
    assert picture(page) == model.transfer(source, joints).png()

    page.locator("#reference input").set_input_files(top)
    page.locator("#reference .examples [aria-pressed=true]").wait_for(state="detached")
    with redrawn(page):
        page.get_by_label("Top").check()
    assert "cannot try on" in page.locator('[data-model="SCA-GAN"] .note').inner_text()
    with redrawn(page):
        page.get_by_label("CASD", exact=True).check()
    with page.expect_download() as download:
        page.get_by_text("Download PNG").click()
    assert download.value.path().read_bytes() == model.try_on(source, joints, upper=top).png()

    with redrawn(page):
        page.get_by_text("own pose").click()
    assert picture(page) == model.try_on(source, upper=top).png()
    with redrawn(page):
        page.locator("#pose .examples button").nth(1).click()

    # A file's name stays text.
    name = "<b>${1}{{2}}.jpg"
    page.locator("#source input").set_input_files({"name": name, "mimeType": "", "buffer": b"text"})
    assert page.locator("#source .error").inner_text() == f"{name} is not an image."
    assert not foreign
    assert not errors

    # Other sites can read nothing, and no file is served.
    assert reply_to(studio, "/config", Host="localhost:7860") == (200, None)
    assert reply_to(studio, "/config", Host="other.example") == (400, None)
    assert reply_to(studio, "/config", Origin="http://other.example") == (200, None)
    assert reply_to(studio, "/gradio_api/file=params.yaml") == (403, None)

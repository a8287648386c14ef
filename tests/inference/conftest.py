import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from pipeline.annotation.interface import Annotation, Box, Framing
from pipeline.inference.model import Model
from pipeline.inference.subjects import Finder
from pipeline.nn.device import choose_device


class Blocks:
    """An exact annotator, to which a person is any dark rectangle, with joints on its diagonal."""

    framing = Framing(aspect=0.75, usual=0.8, least=0.7)

    def __init__(self):
        self.looks = self.searches = 0

    def _boxes(self, photo):
        blobs, count = ndimage.label(np.asarray(photo.convert("L")) < 160)
        boxes = [Box.around(blobs == number + 1) for number in range(count)]
        return sorted(boxes, key=lambda box: -box.prominence)

    def search(self, photo):
        self.searches += 1
        return self._boxes(photo)

    def annotate(self, photos):
        self.looks += 1
        [photo] = photos
        regions, joints = Image.new("L", photo.size), np.full((18, 2), np.nan, np.float32)
        if boxes := self._boxes(photo):
            corners = np.reshape(boxes[0], (2, 2)) * photo.size
            joints = np.linspace(*corners, 18, dtype=np.float32) - 0.5
            regions.paste(5, corners.round().astype(int).ravel().tolist())
        return [Annotation(joints, regions, boxes)]


@pytest.fixture
def blocks():
    return Blocks()


@pytest.fixture(scope="session")
def photo():
    def make(*people, size=(60, 80), colour="navy"):
        image = Image.new("RGB", size, "white")
        for box in people or [(20, 8, 40, 72)]:
            image.paste(colour, box)
        return image

    return make


@pytest.fixture(scope="session")
def generators(tiny_settings, seeded_generator):
    jobs = {"casd": "casd", "scagan": "isnet"}
    blueprints = {name: tiny_settings().blueprint(job) for name, job in jobs.items()}
    return {name: seeded_generator(blueprint).eval() for name, blueprint in blueprints.items()}


@pytest.fixture
def models(generators, blocks):
    cpu, finder = choose_device("cpu", "fp32"), Finder(lambda: blocks)
    return {name: Model(generator, cpu, finder, name) for name, generator in generators.items()}


@pytest.fixture
def casd(models):
    return models["casd"]


@pytest.fixture(params=["casd", "scagan"])
def model(models, request):
    return models[request.param]

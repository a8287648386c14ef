"""The real loading and processing code, on tiny saved models of the published ones' classes."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from pipeline.annotation.folder import load_annotator
from pipeline.annotation.pretrained import open_pretrained, save_pretrained
from pipeline.body import REGIONS
from pipeline.config.annotator import Pretrained
from pipeline.data.parsing import merge_regions
from pipeline.errors import UserError

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("annotator")]

ATR = [
    *("Background", "Hat", "Hair", "Sunglasses", "Upper-clothes", "Skirt", "Pants", "Dress"),
    *("Belt", "Left-shoe", "Right-shoe", "Face", "Left-leg", "Right-leg", "Left-arm", "Right-arm"),
    *("Bag", "Scarf"),
]
BOX = 0.6, 0.5, 0.4, 0.8  # centre and size


def always(layer, values):
    layer.weight.data.zero_()
    layer.bias.data = torch.as_tensor(values).float()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The detector sees a person in BOX, and the parser trousers everywhere."""
    import transformers as library

    root = tmp_path_factory.mktemp("hub")
    small = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    resnet = library.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1])
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 1}
    detector = library.DetrForObjectDetection(
        library.DetrConfig(backbone_config=resnet, id2label={0: "cat", 1: "person"}, **sizes)
    )
    always(detector.class_labels_classifier, [0, 9, 0])
    always(detector.bbox_predictor.layers[-1], torch.tensor(BOX).logit())
    backbone = library.VitPoseBackboneConfig(**small, out_indices=[1])
    pose = library.VitPoseForPoseEstimation(
        library.VitPoseConfig(backbone_config=backbone, num_labels=17)
    )
    sizes = {"depths": [1] * 4, "hidden_sizes": [8] * 4, "num_attention_heads": [1] * 4}
    parser = library.SegformerForSemanticSegmentation(
        library.SegformerConfig(**sizes, decoder_hidden_size=8, id2label=dict(enumerate(ATR)))
    )
    always(parser.decode_head.classifier, np.arange(18) == ATR.index("Pants"))
    size = {"height": 64, "width": 64}
    for role, pieces in {
        "detector": (detector, library.DetrImageProcessor(size=size)),
        "pose": (pose, library.VitPoseImageProcessor()),
        "parser": (parser, library.SegformerImageProcessor(size=size)),
    }.items():
        for piece in pieces:
            piece.save_pretrained(root / role)
    return Pretrained(**{role.name: str(role) for role in root.iterdir()})


def test_a_saved_folder_gives_joints_in_the_photos_pixels(saved, tmp_path):
    save_pretrained(tmp_path, saved)
    annotator = load_annotator(tmp_path, "cpu")

    def peak_on_red_and_blue(model, arguments, inputs, outputs):
        """As COCO's right and left shoulder."""
        pixels = torch.nn.functional.avg_pool2d(inputs["pixel_values"], 4)
        outputs.heatmaps.zero_()
        for joint, channel in ((6, 0), (5, 2)):
            glow = (pixels[0, channel] - pixels[0, 1]).clamp(min=0)
            outputs.heatmaps[0, joint] = (glow / glow.max()) ** 2

    annotator.pose.model.register_forward_hook(peak_on_red_and_blue, with_kwargs=True)
    photo = Image.new("RGB", (300, 200))
    photo.paste("red", (147, 57, 154, 64))
    photo.paste("blue", (207, 77, 214, 84))
    [seen] = annotator.annotate([photo])
    assert seen.people == [pytest.approx((0.4, 0.1, 0.8, 0.9), abs=1e-5)]
    expected = np.full((18, 2), np.nan)
    expected[[2, 1, 5]] = (150, 60), (180, 70), (210, 80)  # with the neck between them
    np.testing.assert_allclose(seen.joints, expected, atol=2)
    assert seen.regions.getcolors() == [(300 * 200, REGIONS.index("pants"))]
    labels = Image.fromarray(np.arange(18, dtype=np.uint8)[None])
    assert annotator.regions.tolist() == merge_regions(labels, "atr")[0].tolist()


def test_a_wrong_model_gets_a_message(saved, tmp_path):
    def refused(message, **changes):
        with pytest.raises(UserError, match=message):
            open_pretrained(saved.model_copy(update=changes), "cpu")

    refused(r"(?s)detector model .* cannot be loaded.*pretrained\.detector", detector=saved.parser)
    config = shutil.copytree(saved.parser, tmp_path / "parser") / "config.json"
    config.write_text(config.read_text().replace("Scarf", "Sofa"))
    refused("a class called Sofa", parser=str(config.parent))
    shutil.copy(f"{saved.pose}/model.safetensors", config.parent)
    refused("is no parser model", parser=str(config.parent))

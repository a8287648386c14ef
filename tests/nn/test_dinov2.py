import pytest
import torch
from torchvision.transforms.functional import normalize

from pipeline.nn.dinov2 import Dinov2
from pipeline.nn.weights import store_weights

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("annotator")]


def test_features_equal_those_of_transformers(tmp_path):
    from transformers import Dinov2Model

    ours = Dinov2(store_weights(["dinov2"], tmp_path, {})("dinov2"))
    theirs = Dinov2Model.from_pretrained("facebook/dinov2-small").requires_grad_(False)
    image = torch.rand(2, 3, 70, 42, generator=torch.Generator().manual_seed(0))
    pixels = normalize(image, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    outputs = theirs(pixels, output_hidden_states=True)
    expected = theirs.layernorm(outputs.hidden_states[8]), outputs.last_hidden_state
    for found, tokens in zip(ours(2 * image - 1, (8, 12)), expected, strict=True):
        assert found.shape == (2, 384, 5, 3)
        torch.testing.assert_close(found.flatten(2).mT, tokens[:, 1:], atol=1e-3, rtol=1e-3)

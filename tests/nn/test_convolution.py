import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from pipeline.nn.convolution import Conv
from pipeline.nn.winograd import Winograd

MODES = {"constant": "zeros", "reflect": "reflect", "edge": "replicate"}


@pytest.mark.parametrize("border", MODES)
@pytest.mark.parametrize(("kernel", "stride", "margin"), [(7, 1, 3), (3, 2, 1), (4, 2, 1)])
def test_a_border_is_torchs_padding_mode(kernel, stride, margin, border):
    ours = Conv(2, 3, kernel, stride, border=border)
    plain = nn.Conv2d(2, 3, kernel, stride, margin, padding_mode=MODES[border])
    plain.load_state_dict(ours.state_dict())
    x = torch.randn(2, 2, 8, 6)
    torch.testing.assert_close(ours(x), plain(x))


@given(
    count=st.integers(1, 3),
    size=st.tuples(st.integers(2, 90), st.integers(2, 90)),
    border=st.sampled_from(list(MODES)),
    learning=st.tuples(st.booleans(), st.booleans()),
)
@example(count=3, size=(37, 1100), border="reflect", learning=(True, True))
def test_winograds_form_and_its_gradients_are_the_plain_ones(count, size, border, learning):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(count, 3, *size), torch.randn(5, 3, 3, 3), torch.randn(5)
    wanted = [
        t.requires_grad_() for t, on in zip((x, weight, bias), (*learning, True), strict=True) if on
    ]
    padded = F.pad(x, (1,) * 4, "replicate" if border == "edge" else border)
    plain = F.conv2d(padded.double(), weight.double(), bias.double()).float()
    upstream = torch.randn(plain.shape)
    results = (
        (y, *torch.autograd.grad(y, wanted, upstream))
        for y in (Winograd.apply(x, weight, bias, border), plain)
    )
    for found, expected in zip(*results, strict=True):
        assert (found - expected).norm() < 1e-5 * expected.norm()


def test_only_a_large_fp32_convolution_takes_winograds_form():
    layer, x = Conv(64, 64, 3), torch.randn(1, 64, 32, 32)
    assert "Winograd" in layer(x).grad_fn.name()
    assert "Winograd" not in layer(x[..., :8]).grad_fn.name()
    with torch.autocast("cpu", torch.bfloat16):
        assert layer(x).dtype == torch.bfloat16

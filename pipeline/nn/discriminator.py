"""The pair of conditional discriminators that all three models train against."""

from torch import Tensor, nn

from pipeline.config.training import DiscriminatorNetwork
from pipeline.nn.convolution import Conv, reflect_conv
from pipeline.nn.fusion import fused
from pipeline.nn.layers import InstanceNorm, ResidualBlock


class Discriminator(nn.Module):
    """Judges (kB, C, H, W) images, k for each of B conditions, as (kB, 4·width, H/4, W/4).

    As in the authors' code there is no output layer: every channel is a verdict.
    """

    def __init__(self, channels: int, condition_channels: int, shape: DiscriminatorNetwork) -> None:
        super().__init__()
        width = shape.width
        # One convolution over image and condition, in two parts, so that the condition's part is
        # computed once for the real and the generated image.
        self.image = reflect_conv(channels, width, 7, bias=False)
        self.condition = reflect_conv(condition_channels, width, 7, bias=False)
        bound = ((channels + condition_channels) * 7 * 7) ** -0.5  # torch's default for the whole
        for part in (self.image, self.condition):
            nn.init.uniform_(part.weight, -bound, bound)
        self.body = nn.Sequential(
            InstanceNorm(width),
            nn.ReLU(inplace=True),
            Conv(width, 2 * width, 3, stride=2, bias=False),
            InstanceNorm(2 * width),
            nn.ReLU(inplace=True),
            Conv(2 * width, 4 * width, 3, stride=2, bias=False),
            InstanceNorm(4 * width),
            nn.ReLU(inplace=True),
            *(ResidualBlock(4 * width, InstanceNorm, shape.dropout) for _ in range(shape.blocks)),
        )

    @fused
    def forward(self, images: Tensor, condition: Tensor) -> Tensor:
        own, shared = self.image(images), self.condition(condition)
        return self.body((own.unflatten(0, (-1, len(shared))) + shared).flatten(0, 1))


class Discriminators(nn.ModuleDict):
    """D_s sees the image with the source. D_p (SCA-GAN's D_c) sees it with the target pose."""

    def __init__(self, channels: int, pose_channels: int, shape: DiscriminatorNetwork) -> None:
        super().__init__()
        self["style"] = Discriminator(channels, channels, shape)
        self["pose"] = Discriminator(channels, pose_channels, shape)

"""CASD's generator (figure 2)."""

from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.batch import Batch, Generated, People
from pipeline.body import region_picture
from pipeline.config.networks import Blueprint
from pipeline.models.base import Generator
from pipeline.models.casd.attention import CasdBlock
from pipeline.models.casd.decoder import Decoder
from pipeline.models.casd.encoders import PoseEncoder, StyleEncoder
from pipeline.models.casd.injection import AdainBlock, AfnBlock, StyleMlp
from pipeline.models.casd.try_on import Dress
from pipeline.nn.backbones import WeightSource
from pipeline.nn.source_attention import SourceAttention


class CasdGenerator(Generator):
    def __init__(self, blueprint: Blueprint, weights: WeightSource | None) -> None:
        super().__init__(blueprint, limbs=True)
        shape = blueprint.casd
        assert shape
        assert blueprint.vgg
        width = 4 * shape.width
        self.pose_encoder = PoseEncoder(self.pose_maps.channels, shape.width)
        self.style_encoder = StyleEncoder(shape, blueprint.vgg, weights)
        self.style_mlp = StyleMlp(width, shape.adain_blocks)
        self.adain_blocks = nn.ModuleList(AdainBlock(width) for _ in range(shape.adain_blocks))
        self.casd_blocks = nn.ModuleList(CasdBlock(shape) for _ in range(shape.attention_blocks))
        self.afn_blocks = nn.ModuleList(AfnBlock(shape) for _ in range(shape.afn_blocks))
        self.decoder = Decoder(shape.width, paints=not shape.source_attention)
        self.source_attention = (
            SourceAttention(shape.width, blueprint.inputs.size, reads_regions=True)
            if shape.source_attention
            else None
        )

    def by_products(self, generated: Generated) -> dict[str, list[Image.Image]]:
        return {"parsing": list(map(region_picture, predicted_regions(generated).cpu().numpy()))}

    def encode(self, source: People) -> Tensor:
        """F_s, one code a region."""
        return self.style_encoder(source.photo(), source.regions)

    def draw(self, styles: Tensor, batch: Batch, dress: Dress | None = None) -> Generated:
        styles = dress.styles(styles) if dress else styles
        maps = self.pose_maps(batch.target.joints)
        pose = self.pose_encoder(maps)

        coarse = pose
        for block, style in zip(self.adain_blocks, self.style_mlp(styles).unbind(1), strict=True):
            coarse = block(coarse, style)

        tokens, attention_logits = _tokens(coarse), []
        for block in self.casd_blocks:
            tokens, logits = block(tokens, styles, _tokens(pose))
            attention_logits.append(_grid(logits, like=pose))

        x, aligned = pose, _grid(tokens, like=pose).to(pose.dtype)
        for block in self.afn_blocks:
            x = block(x, aligned)
        x = self.decoder(x)
        if attention := self.source_attention:
            x = (
                dress.draw(attention, x, batch)
                if dress
                else attention(x, batch.source.photo(), batch)
            )
        return Generated(x, maps, attention_logits=tuple(attention_logits))


def predicted_regions(generated: Generated) -> Tensor:
    """Ŝ_t as (B, H, W) indices into REGIONS, from the last block."""
    return at_image_size(generated.attention_logits[-1]).argmax(dim=1).byte()


def at_image_size(logits: Tensor) -> Tensor:
    return F.interpolate(logits, scale_factor=4, mode="bilinear")


def _tokens(grid: Tensor) -> Tensor:
    return grid.permute(0, 2, 3, 1).flatten(1, 2)


def _grid(tokens: Tensor, like: Tensor) -> Tensor:
    return tokens.unflatten(1, like.shape[2:]).permute(0, 3, 1, 2)

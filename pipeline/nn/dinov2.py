"""DINOv2-small (Oquab et al., 2023), frozen. It reads the tensors of `facebook/dinov2-small`."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.nn.backbones import ImageNetInput

PATCH, WIDTH, BLOCKS = 14, 384, 12
_HEADS, _TRAINED_GRID, _EPSILON = 6, 37, 1e-6


class Dinov2(nn.Module):
    """(B, 3, H, W) in [-1, 1] to each block's normalised patch features, (B, 384, H/14, W/14)."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.input = ImageNetInput()
        with torch.device("meta"):  # a random start would take longer than reading the file
            self.embeddings = _Embeddings()
            self.encoder = nn.ModuleDict({"layer": nn.ModuleList(_Block() for _ in range(BLOCKS))})
            self.layernorm = nn.LayerNorm(WIDTH, _EPSILON)
        self.load_state_dict({key: tensors[key].float() for key in self.state_dict()}, assign=True)
        self.requires_grad_(False)

    def forward(self, image: Tensor, blocks: tuple[int, ...]) -> list[Tensor]:
        """`blocks` count from 1."""
        grid = image.shape[2] // PATCH, image.shape[3] // PATCH
        tokens, found = self.embeddings(self.input(image)), []
        for number, block in enumerate(self.encoder["layer"].children(), start=1):
            tokens = block(tokens)
            if number in blocks:
                found.append(self.layernorm(tokens[:, 1:]).unflatten(1, grid).permute(0, 3, 1, 2))
        return found


class _Embeddings(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cls_token = nn.Parameter(torch.empty(1, 1, WIDTH))
        self.position_embeddings = nn.Parameter(torch.empty(1, 1 + _TRAINED_GRID**2, WIDTH))
        self.patch_embeddings = nn.ModuleDict({"projection": nn.Conv2d(3, WIDTH, PATCH, PATCH)})

    def forward(self, image: Tensor) -> Tensor:
        patches = self.patch_embeddings["projection"](image)
        first, rest = self.position_embeddings[:, :1], self.position_embeddings[:, 1:]
        places = rest.unflatten(1, (_TRAINED_GRID, _TRAINED_GRID)).permute(0, 3, 1, 2)
        patches = patches + functional.interpolate(places, patches.shape[2:], mode="bicubic")
        whole = (self.cls_token + first).expand(len(image), -1, -1)
        return torch.cat([whole, patches.flatten(2).mT], dim=1)


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, _EPSILON), nn.LayerNorm(WIDTH, _EPSILON)
        inputs = {name: nn.Linear(WIDTH, WIDTH) for name in ("query", "key", "value")}
        output = nn.ModuleDict({"dense": nn.Linear(WIDTH, WIDTH)})
        self.attention = nn.ModuleDict({"attention": nn.ModuleDict(inputs), "output": output})
        self.mlp = nn.ModuleDict(
            {"fc1": nn.Linear(WIDTH, 4 * WIDTH), "fc2": nn.Linear(4 * WIDTH, WIDTH)}
        )
        self.layer_scale1 = nn.ParameterDict({"lambda1": torch.empty(WIDTH)})
        self.layer_scale2 = nn.ParameterDict({"lambda1": torch.empty(WIDTH)})

    def forward(self, tokens: Tensor) -> Tensor:
        normal = self.norm1(tokens)
        query, key, value = (
            layer(normal).unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for layer in self.attention["attention"].children()
        )
        mixed = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2)
        attended = self.attention.get_submodule("output.dense")(mixed.flatten(2))
        tokens = tokens.addcmul(attended, self.layer_scale1["lambda1"])
        hidden = functional.gelu(self.mlp["fc1"](self.norm2(tokens)))
        return tokens.addcmul(self.mlp["fc2"](hidden), self.layer_scale2["lambda1"])

"""What defines a generator: its inputs and its shape. The defaults are the papers'."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from pipeline.config.section import Section, Size

Fit = Literal["stretch", "pad", "crop"]
Vgg = Literal["vgg16", "vgg19"]
ModelName = Literal["casd", "pctnet", "scagan"]
TITLES = {"casd": "CASD", "scagan": "SCA-GAN", "pctnet": "PCT-Net", "isnet": "IS-Net"}

# Lengths on a pose map are given for an image this high, and scale with the height.
REFERENCE_HEIGHT = 256


class Inputs(Section):
    """How a photo and its pose are presented to a model."""

    size: Size
    fit: Fit = "stretch"
    joint_sigma: PositiveFloat
    joint_shape: Literal["gaussian", "pixel"] = "gaussian"
    whole_pixels: bool = False
    limb_shape: Literal["segment", "line"] = "segment"
    limb_falloff: PositiveFloat = 10.0

    @field_validator("size")
    @classmethod
    def _survives_two_halvings(cls, size: Size) -> Size:
        if any(side % 4 for side in size):
            raise ValueError("height and width must be multiples of 4")
        return size

    @property
    def scale(self) -> float:
        return self.size[0] / REFERENCE_HEIGHT


class Edges(Section):
    """XDoG (Winnemöller et al., 2012). `sigma` is in the model's pixels."""

    sigma: PositiveFloat = 0.8
    k: float = Field(1.6, gt=1)
    gamma: PositiveFloat = 0.98
    phi: PositiveFloat = 200.0
    epsilon: float = -0.1
    binary: bool = False

    def recipe(self, inputs: Inputs) -> dict[str, object]:
        """All that decides a photo's edges, as JSON."""
        return {"size": list(inputs.size), "fit": inputs.fit, **self.model_dump()}


class CasdNetwork(Section):
    width: int = Field(64, ge=2)
    style_width: PositiveInt = 64
    style_stages: int = Field(4, ge=1, le=4)
    adain_blocks: PositiveInt = 4
    attention_blocks: PositiveInt = 2
    afn_blocks: PositiveInt = 4
    mask_regions: bool = True
    self_attention: bool = True
    pose_attention: bool = True
    attention_weights: Literal["softmax", "doubly_normalised"] = "softmax"
    attention_shortcut: Literal["pose", "input"] = "pose"
    key_gradient: bool = True
    afn_divisor: Literal["std", "variance"] = "std"
    afn_statistics: Literal["image", "batch"] = "image"
    source_attention: bool = False


class PctNetwork(Section):
    width: PositiveInt = 128
    blocks: PositiveInt = 8
    source_pose: Literal["joints", "patches"] = "joints"
    patch_radius: PositiveInt = 20
    # Also the name of the stored layer that dvc.yaml makes SCA-GAN depend on.
    content: Literal["edges", "parsing"] = "edges"
    source_attention: bool = False

    @model_validator(mode="after")
    def _patches_are_of_edges(self) -> Self:
        if (self.source_pose, self.content) == ("patches", "parsing"):
            raise ValueError("patches are cut from edges, so parsing needs source_pose: joints")
        return self


class IsNetwork(Section):
    width: PositiveInt = 64
    spade_width: PositiveInt = 128
    downsamplings: int = Field(6, ge=1, le=8)
    upsamplings: int = Field(5, ge=1, le=8)
    first_kernel: Literal[3, 5, 7] = 3
    encoder_slope: float = Field(0.2, ge=0, lt=1)
    encoder_norm: Literal["none", "batch", "instance"] = "none"
    block: Literal["content_style", "spade"] = "content_style"
    share_style_unit: bool = True
    content: Literal["transferred", "source", "none"] = "transferred"
    # What the frozen PCT-Net's batch norms use while IS-Net trains.
    pctnet_statistics: Literal["stored", "batch"] = "stored"
    source_attention: bool = False


class Blueprint(Section):
    """All that is needed to build a generator and feed it. A model folder stores one."""

    model: ModelName
    inputs: Inputs
    casd: CasdNetwork | None = None
    vgg: Vgg | None = None
    edges: Edges | None = None
    pctnet: PctNetwork | None = None
    isnet: IsNetwork | None = None

    @property
    def has_pctnet(self) -> bool:
        return self.isnet.content == "transferred" if self.isnet else self.pctnet is not None

    @property
    def has_source_attention(self) -> bool:
        network = self.casd or self.isnet or self.pctnet
        return bool(network and network.source_attention)

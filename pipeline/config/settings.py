"""The whole of params.yaml. The defaults are the `paper` preset at the papers' size."""

from pathlib import PurePath
from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from pipeline import files
from pipeline.cache import DEFAULT_GB
from pipeline.config.annotator import Annotator
from pipeline.config.data import Data
from pipeline.config.evaluation import Evaluation
from pipeline.config.networks import (
    Blueprint,
    CasdNetwork,
    Edges,
    Inputs,
    IsNetwork,
    PctNetwork,
    Vgg,
)
from pipeline.config.section import Section, Size
from pipeline.config.training import CasdLosses, DiscriminatorNetwork, Losses, Training

Preset = Literal["paper", "released", "improved"]
JobName = Literal["casd", "pctnet", "isnet"]
BackboneName = Literal["vgg16", "vgg19", "alexnet", "inception_v3", "inception_fid", "dinov2"]

# The authors' "epoch" is this many pairs, whatever the size of the data set.
PAIRS_AN_EPOCH = 4000


class Mannequins(Section):
    train_outfits: int = Field(500, ge=2)
    test_outfits: int = Field(30, ge=1)
    views: int = Field(4, ge=2, le=8)
    size: Size = (256, 176)
    seed: NonNegativeInt = 0


class Backbones(Section):
    vgg: Vgg = "vgg19"
    files: dict[BackboneName, str] = Field(default_factory=dict)

    @property
    def for_training(self) -> set[str]:
        """VGG16 serves LPIPS, as a loss and in validation."""
        return {self.vgg, "vgg16"}


class Phase(Section):
    """What the one training step needs to know of any model."""

    discriminator: DiscriminatorNetwork = DiscriminatorNetwork()
    losses: Losses = Losses()
    training: Training

    @model_validator(mode="after")
    def _has_a_loss_from_the_start(self) -> Self:
        if (self.training.vgg_from or self.training.adversarial_from) and not self.losses.l1:
            raise ValueError("with vgg_from or adversarial_from, losses.l1 must be above 0")
        return self


class Casd(Phase):
    inputs: Inputs = Inputs(size=(256, 256), joint_sigma=6)
    network: CasdNetwork = CasdNetwork()
    discriminator: DiscriminatorNetwork = DiscriminatorNetwork(blocks=0)
    losses: CasdLosses = CasdLosses()
    training: Training = Training(steps=330_000, batch=16, learning_rate=1e-3, decay_from=115 / 330)


class ScaGan(Section):
    inputs: Inputs = Inputs(size=(256, 176), joint_sigma=12)


class PctNet(Phase):
    network: PctNetwork = PctNetwork()
    training: Training = Training(steps=400 * PAIRS_AN_EPOCH // 5, batch=5, learning_rate=1e-4)


class IsNet(Phase):
    network: IsNetwork = IsNetwork()
    training: Training = Training(steps=400 * PAIRS_AN_EPOCH // 3, batch=3, learning_rate=1e-4)


class Compute(Section):
    """Where and how fast a job runs. None of it is part of a run's name."""

    workers: PositiveInt | tuple[PositiveInt, PositiveInt] | Literal["auto"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    compile: bool | Literal["auto"] = "auto"
    micro_batch: PositiveInt | None = None
    storage: str | None = Field(None, min_length=1)
    cache_gb: PositiveFloat = DEFAULT_GB
    runs: str = "runs"
    checkpoint_every: PositiveInt = 2000
    restarts: NonNegativeInt = 5

    @field_validator("workers")
    @classmethod
    def _least_comes_first(cls, workers: object) -> object:
        if isinstance(workers, tuple) and workers[0] > workers[1]:
            raise ValueError("a range is [least, most]")
        return workers

    @field_validator("storage")
    @classmethod
    def _is_the_same_place_everywhere(cls, storage: str | None) -> str | None:
        if storage and not ("://" in storage or PurePath(storage).is_absolute()):
            raise ValueError("should be a URI such as s3://bucket/folder, or an absolute path")
        if storage and ("?" in storage or "@" in storage.partition("://")[2].partition("/")[0]):
            raise ValueError(
                "should hold no options or keys: set AWS_ENDPOINT_URL and the like on each node"
            )
        return storage and files.absolute(storage)

    @property
    def worker_range(self) -> tuple[int, int] | None:
        """The least and the most workers, unless that is left to the cluster's size."""
        if self.workers == "auto":
            return None
        return self.workers if isinstance(self.workers, tuple) else (self.workers, self.workers)

    @property
    def runs_location(self) -> str:
        elsewhere = "://" in self.runs or self.runs.startswith(("/", "~")) or not self.storage
        return files.absolute(self.runs if elsewhere else f"{self.storage}/{self.runs}")


class Tracking(Section):
    uri: str | None = None
    experiment: str = Field("posewright", min_length=1)
    log_every: PositiveInt = 100
    validate_every: PositiveInt = 2000
    validation_pairs: PositiveInt = 256


class Settings(Section):
    preset: Preset = "paper"
    seed: int = Field(0, ge=0, lt=2**63)
    data: Data = Data()
    mannequins: Mannequins = Mannequins()
    backbones: Backbones = Backbones()
    annotator: Annotator = Annotator()
    edges: Edges = Edges()
    casd: Casd = Casd()
    scagan: ScaGan = ScaGan()
    pctnet: PctNet = PctNet()
    isnet: IsNet = IsNet()
    evaluation: Evaluation = Evaluation()
    compute: Compute = Compute()
    tracking: Tracking = Tracking()

    @model_validator(mode="after")
    def _isnet_fits_its_size(self) -> Self:
        side = min(self.scagan.inputs.size)
        for key in ("downsamplings", "upsamplings"):
            if side <= 2 ** getattr(self.isnet.network, key):
                raise ValueError(
                    f"isnet.network.{key} halves the {side} pixels of scagan.inputs.size to "
                    f"fewer than 2. Set it to {(side - 1).bit_length() - 1} or less."
                )
        return self

    def phase(self, job: JobName) -> Phase:
        return getattr(self, job)

    def blueprint(self, job: JobName) -> Blueprint:
        """The generator that a training job produces."""
        if job == "casd":
            return Blueprint(
                model="casd",
                inputs=self.casd.inputs,
                casd=self.casd.network,
                vgg=self.backbones.vgg,
            )
        return Blueprint(
            model="scagan" if job == "isnet" else "pctnet",
            inputs=self.scagan.inputs,
            edges=self.edges if self.pctnet.network.content == "edges" else None,
            pctnet=self.pctnet.network,
            isnet=self.isnet.network if job == "isnet" else None,
        )

"""Where a pixel lies on the body, and where that place is in another pose. Always in fp32.

Each bone carries the pixels around it: stretched along its length, and scaled across it.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from pipeline.body import LIMBS

# Upper arms, forearms, thighs and shins: the limbs that do not start at the neck.
_LIMBS = tuple(limb for limb in LIMBS if limb[0] != 1)
# With the torso and the head, which come first.
BONES = 2 + len(_LIMBS)
HEAD = 1
# Each one's bone, and its wrist. A hand whose wrist is missing stays missing.
_FOREARMS = (3, 4), (5, 7)


class Places(NamedTuple):
    """Each is (B, bones, H, W), and NaN for a bone that the pose lacks."""

    along: Tensor  # from 0 at the bone's start to 1 at its end
    beyond: Tensor  # past those ends, in torso lengths
    across: Tensor  # in the bone's girths

    def distance(self) -> Tensor:
        return torch.hypot(self.beyond, self.across)


class Bones(NamedTuple):
    """Each is (B, bones, 1, 1), in pixels."""

    x: Tensor
    y: Tensor
    cos: Tensor
    sin: Tensor
    length: Tensor
    girth: Tensor
    torso: Tensor  # its length

    @classmethod
    def of(cls, joints: Tensor, height: int) -> Bones:
        """From (B, 18, 2) joints. What a photo's edge has cut off is taken to hang down."""
        at = list(joints.unbind(1))
        neck, hip = _known(at[1], _middle(at[2], at[5])), _middle(at[8], at[11])
        # The ears count twice: they lie at the head's middle, and the face at its front.
        head = _middle(at[0], *at[14:], *at[16:])
        shoulders, hips = _span(at[2], at[5]), _span(at[8], at[11])
        torso = _known(
            _span(neck, hip),
            torch.fmax(1.5 * shoulders, 2.2 * _span(neck, head)),
            1.3 * _middle(_span(at[8], at[9]), _span(at[11], at[12])),
        )
        torso = torso.nan_to_num(height / 3).clamp(min=height / 16)
        down = torch.cat([torch.zeros_like(torso), torso], dim=1)
        neck = _known(neck, hip - down)
        hip, head = _known(hip, neck + down), _known(head, neck - 0.4 * down)
        for start, end in _LIMBS:
            at[end] = _known(at[end], at[start] + (0.55 if start < 8 else 0.75) * down)
        bones = [(neck, hip), (head, head - 0.2 * down), *((at[a], at[b]) for a, b in _LIMBS)]
        starts, ends = (torch.stack(side, dim=1) for side in zip(*bones, strict=True))
        # Seen from the side, a torso has no span between its shoulders, but it has a depth.
        front = _known(_middle(shoulders, 1.5 * hips), 0.6 * torso)
        girths = [torch.hypot(front, 0.45 * torso) / 0.8, *[torso] * (BONES - 1)]
        run = ends - starts + 1e-3  # so that a bone which points at the camera has a direction
        length = run.norm(dim=2)
        directions = (part / length for part in run.unbind(2))
        parts = *starts.unbind(2), *directions, length, torch.cat(girths, dim=1), torso
        return cls(*(part[..., None, None] for part in parts))

    def places(self, x: Tensor, y: Tensor) -> Places:
        x, y = x - self.x, y - self.y
        run = x * self.cos + y * self.sin
        along = (run / self.length).clamp(0, 1)
        across = y * (self.cos / self.girth) - x * (self.sin / self.girth)
        return Places(along, (run - along * self.length) / self.torso, across)

    def pixels(self, places: Places) -> tuple[Tensor, Tensor]:
        """The reverse of `places`."""
        run = places.along * self.length + places.beyond * self.torso
        across = places.across * self.girth
        return (
            self.x + run * self.cos - across * self.sin,
            self.y + run * self.sin + across * self.cos,
        )


def hair_and_skin(joints: Tensor, bones: Bones) -> Tensor:
    """(B, 2, 2): a point on the crown, and one on the face or else on a hand or the nape."""
    x, y, cos, sin, length, _, torso = (part.flatten(1) for part in bones)
    crown = torch.stack([x[:, HEAD], y[:, HEAD] - 0.2 * torso[:, 0]], dim=1)
    reach = length + 0.08 * torso
    tips = torch.stack([x + reach * cos, y + reach * sin], dim=2)
    right, left = (tips[:, bone] + 0 * joints[:, wrist] for bone, wrist in _FOREARMS)
    # The hand that is further from the spine is the less likely to be hidden.
    right_gap, left_gap = (
        ((hand[:, 1] - y[:, 0]) * cos[:, 0] - (hand[:, 0] - x[:, 0]) * sin[:, 0]).abs()
        for hand in (right, left)
    )
    hand = right.where((right_gap > left_gap)[:, None], left)
    nape = (crown + 2 * joints[:, 1]) / 3
    return torch.stack([crown, _known(joints[:, 0], hand, right, nape)], dim=1)


def _known(first: Tensor, *guesses: Tensor) -> Tensor:
    for guess in guesses:
        first = first.where(first.isfinite(), guess)
    return first


def _middle(*values: Tensor) -> Tensor:
    return torch.stack(values).nanmean(dim=0)


def _span(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).norm(dim=1, keepdim=True)

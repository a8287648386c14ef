"""Try-on (section 4.4): one person with parts of others."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.batch import Batch, People
from pipeline.body import REGIONS
from pipeline.nn.source_attention import Candidates, SourceAttention, sampled

PARTS = {"upper": ("upper_clothes",), "lower": ("pants",), "head": ("hair", "face")}
_SKIN = ("face", "arms", "legs")


class Lender(NamedTuple):
    """The photos that a part is taken from, one for each pair, and their codes."""

    people: People
    styles: Tensor


class Dress(NamedTuple):
    lenders: Mapping[str, Lender]  # by part
    blend: float = 1.0  # from 0, the source's own parts, to 1, the lenders'

    def styles(self, own: Tensor) -> Tensor:
        worn = {region: lender for part, lender in self.lenders.items() for region in PARTS[part]}
        codes = [
            own[:, n].lerp(worn[region].styles[:, n], self.blend) if region in worn else own[:, n]
            for n, region in enumerate(REGIONS)
        ]
        return torch.stack(torch.broadcast_tensors(*codes), dim=1)

    def draw(self, attention: SourceAttention, features: Tensor, batch: Batch) -> Tensor:
        """On each bone, a lender's pixel stands in wherever either person shows the part."""
        source, target = batch.source, attention.figure(batch.target.joints)
        own = attention.candidates(source.photo(), source, target)
        values, absent, _ = own
        # A long sleeve covers a bare arm, but no garment covers the head.
        free = 1 - _shown(_mask(source, PARTS["head"]), own)
        for part, (lender, _) in self.lenders.items():
            is_head = part == "head"
            photo = (lender if is_head else _tanned(lender, source)).photo()
            theirs = attention.candidates(photo, lender, target)
            taken_off = _shown(_outlined(source, PARTS[part]), own)
            put_on = _shown(_mask(lender, PARTS[part]), theirs) * (1 if is_head else free)
            # The last candidate follows no bone, so a lender has nothing that matches it.
            put_on[:, -1], theirs.absent[:, -1] = 0, 1
            share = self.blend * torch.maximum(taken_off, put_on)
            values = values.lerp(theirs.values, share[:, None])
            absent = absent.lerp(theirs.absent, share)
        return attention.draw(features, target, Candidates(values, absent, own.grid))


def _mask(people: People, regions: tuple[str, ...]) -> Tensor:
    """(B, H, W), 1 in those regions."""
    return torch.stack([people.regions == REGIONS.index(name) for name in regions]).any(0).float()


def _outlined(people: People, regions: tuple[str, ...]) -> Tensor:
    """With the background's pixels around them, which are mixed with them."""
    mask = _mask(people, regions)
    return F.max_pool2d(mask, 3, 1, 1).where(people.regions == 0, mask)


def _shown(mask: Tensor, candidates: Candidates) -> Tensor:
    return sampled(mask[:, None], candidates.grid)[:, 0] * (candidates.absent < 1)


def _tanned(lender: People, source: People) -> People:
    """With the source's skin colour, for the skin that a shorter garment uncovers."""
    masks = [_mask(people, _SKIN)[..., None] for people in (lender, source)]
    before, after = (
        (people.image * mask).sum((1, 2), keepdim=True) / mask.sum((1, 2), keepdim=True)
        for people, mask in zip((lender, source), masks, strict=True)
    )
    gain = ((after + 1) / (before + 1)).nan_to_num(1).where(masks[0] > 0, 1)
    return lender._replace(image=(lender.image * gain).round().clamp(max=255).byte())

"""Presets: sets of values for named options, laid over the defaults."""

from collections.abc import Mapping
from typing import Any

from pipeline.config.settings import Preset, Settings

_RELEASED = {
    "casd": {
        "inputs": {"joint_shape": "pixel", "whole_pixels": True, "limb_shape": "line"},
        "network": {
            "mask_regions": False,
            "attention_weights": "doubly_normalised",
            "attention_shortcut": "input",
            "key_gradient": False,
            "afn_divisor": "variance",
            "afn_statistics": "batch",
        },
        "losses": {"features": 0.5, "gram": 200.0, "contextual_centre": "batch"},
        "training": {"steps": 250_000, "decay_from": 0.5},
    },
    "scagan": {"inputs": {"whole_pixels": True}},
    "pctnet": {
        "network": {"width": 64, "blocks": 6, "source_pose": "patches"},
        "losses": {"contextual": 0.0, "contextual_centre": "batch"},
        "training": {"learning_rate": 2e-4},
    },
    "isnet": {
        "network": {
            "downsamplings": 5,
            "first_kernel": 7,
            "encoder_slope": 0.0,
            "share_style_unit": False,
            "pctnet_statistics": "batch",
        },
        "losses": {"contextual_centre": "batch"},
    },
}

# docs/improved.md has the evidence. Each schedule is a quarter of the paper's.
_QUICKLY = {"muon_rate": 0.03, "warmup_steps": 100, "initialisation": "fan_in"}
_PIXELS_FIRST = _QUICKLY | {"vgg_from": 0.7, "adversarial_from": 0.7, "decay_from": 0.5}
_LOSSES = {"adversarial": 0.5, "l1": 10.0, "perceptual": 0.5, "lpips": 2.0}
_IMPROVED = {
    "casd": {
        "network": {"source_attention": True, "mask_regions": False},
        "losses": _LOSSES | {"attention": 0.3},
        "training": _PIXELS_FIRST | {"steps": 82_500},
    },
    "pctnet": {
        "network": {"source_attention": True},
        "losses": {"adversarial": 0.5, "l1": 3.0, "contextual": 0.0},
        "training": _QUICKLY | {"adversarial_from": 0.7, "steps": 80_000},
    },
    "isnet": {
        "network": {"source_attention": True},
        "losses": _LOSSES | {"contextual": 0.2},
        "training": _PIXELS_FIRST | {"steps": 133_333},
    },
}

PRESETS: dict[Preset, Mapping[str, Any]] = {
    "paper": {},
    "released": _RELEASED,
    "improved": _IMPROVED,
}

# params.yaml is the demo of `improved`. The other presets' demos need wider networks and longer.
PAPER_DEMO: dict[str, dict[str, dict[str, float]]] = {
    "casd": {
        "network": {"width": 16, "style_width": 16},
        "losses": {"perceptual": 0.5, "lpips": 2.0},
        "training": {"steps": 750, "batch": 4, "warmup_steps": 100},
    },
    "pctnet": {
        "network": {"width": 16},
        "training": {"steps": 300, "batch": 4, "warmup_steps": 30},
    },
    "isnet": {
        "network": {"width": 16, "spade_width": 16},
        "losses": {"perceptual": 0.5, "contextual": 0.2},
        "training": {"steps": 850, "batch": 4, "learning_rate": 1e-3, "warmup_steps": 100},
    },
}


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, section by section."""
    merged = dict(base)
    for key, value in changes.items():
        below = merged.get(key)
        if isinstance(below, Mapping) and (value is None or isinstance(value, Mapping)):
            value = overlay(below, value or {})
        merged[key] = value
    return merged


def preset_values(preset: Preset) -> dict[str, Any]:
    """Every option's value under a preset, at full size."""
    return overlay(Settings(preset=preset).model_dump(mode="json"), PRESETS[preset])

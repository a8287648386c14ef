"""posewright: train, measure and serve pose-transfer models."""

from pipeline.integrations.loading import load

__all__ = ["load"]

"""Logs the final scores to MLflow and registers both models."""

from pipeline.integrations.registry import register_stage
from pipeline.integrations.stage import stage

with stage() as (settings, places):
    register_stage(settings, places)

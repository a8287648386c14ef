"""Stores each photo's joints: its own, or else the annotator's."""

from pipeline.annotation.filling import Filler
from pipeline.data.label_layers import write_poses
from pipeline.integrations.fan_out import over_cores
from pipeline.integrations.stage import stage

with stage() as (settings, places):
    filler = Filler.in_workspace(settings, places)
    write_poses(settings.data, places, over_cores, filler.joints if filler else None)

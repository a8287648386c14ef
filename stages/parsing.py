"""Stores each photo's parsing map: its own, or else the annotator's."""

from pipeline.annotation.filling import Filler
from pipeline.data.label_layers import write_parsing
from pipeline.integrations.fan_out import over_cores
from pipeline.integrations.stage import stage

with stage() as (settings, places):
    filler = Filler.in_workspace(settings, places)
    write_parsing(settings.data, places, over_cores, filler.regions if filler else None)

"""Generates the demo's mannequins, unless params.yaml names a data set."""

from pathlib import Path

from pipeline.config.data import MANNEQUINS
from pipeline.data.mannequins import write_mannequins
from pipeline.integrations.fan_out import over_cores
from pipeline.integrations.stage import stage

with stage() as (settings, places):
    folder = Path(places.output(MANNEQUINS))
    folder.mkdir(parents=True, exist_ok=True)
    if settings.data.is_generated:
        write_mannequins(folder, **settings.mannequins.model_dump(), spread=over_cores)

"""Stores the photos as WebDataset tars, split by outfit, with the pairs."""

from pipeline.data.photo_layer import write_photos
from pipeline.integrations.fan_out import over_cores
from pipeline.integrations.stage import stage

with stage() as (settings, places):
    write_photos(settings.data, places, over_cores, settings.annotator.is_on)

"""Trains the annotator on the data set's own labels, or takes a finished one."""

from pipeline.annotation.stage import write_annotator
from pipeline.integrations.stage import stage

with stage() as (settings, places):
    write_annotator(settings, places)

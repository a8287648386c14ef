"""Fetches the pretrained backbones that the losses, the scores and the annotator use."""

from pipeline.config import layout
from pipeline.evaluation.protocols import PROTOCOLS, backbones_for
from pipeline.integrations.stage import stage
from pipeline.nn.weights import store_weights

with stage() as (settings, places):
    backbones, evaluation = settings.backbones, settings.evaluation
    store_weights(backbones.for_training, places.output(layout.TRAINING_WEIGHTS), backbones.files)
    scoring = backbones_for(PROTOCOLS[evaluation.protocol], evaluation.metrics)
    store_weights(scoring, places.output(layout.SCORING_WEIGHTS), backbones.files)
    annotating = ["dinov2"] if settings.annotator.is_trained_here else []
    store_weights(annotating, places.output(layout.ANNOTATOR_WEIGHTS), backbones.files)

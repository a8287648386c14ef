"""The `train_annotator` stage. Only the back end in use is imported, and with none, no torch."""

from pipeline.annotation.folder import copy_folder, load_annotator, write_config
from pipeline.config import layout
from pipeline.config.settings import Settings


def write_annotator(settings: Settings, places: layout.Places) -> None:
    wanted, folder = settings.annotator, places.output(layout.ANNOTATOR)
    if wanted.folder:
        load_annotator(wanted.folder, "cpu")  # so that a damaged one stops this stage
        copy_folder(wanted.folder, folder)
    elif wanted.backend == "dinov2":
        from pipeline.annotation.training import train_annotator

        train_annotator(settings, places, folder)
    elif wanted.backend == "transformers":
        from pipeline.annotation.pretrained import save_pretrained

        save_pretrained(folder, wanted.pretrained)
    else:
        write_config(folder, "none", {})

"""An annotator's folder: `config.json`, which names the back end, and that back end's weights."""

from collections.abc import Mapping
from typing import Any

from pipeline import files
from pipeline.annotation.interface import Annotator
from pipeline.config.annotator import Pretrained
from pipeline.errors import UserError

FORMAT_VERSION = 1
CONFIG = "config.json"
# In place of a folder: the default pretrained models, straight from the hub.
FROM_THE_HUB = "transformers"


def write_config(folder: files.Location, backend: str, content: Mapping[str, Any]) -> None:
    """Last of all, since it marks the folder as complete."""
    config = {"format_version": FORMAT_VERSION, "backend": backend, **content}
    files.write_json(f"{folder}/{CONFIG}", config)


def read_config(folder: files.Location) -> dict[str, Any]:
    """It has `backend` and `origin`, and a trained annotator's has its `scores` on each split."""
    location = f"{folder}/{CONFIG}"
    config = files.read_json(location) if files.is_file(location) else None
    if not isinstance(config, dict) or "backend" not in config:
        raise UserError(
            f"{folder} is not an annotator's folder: it has no {CONFIG} that names a back end. "
            "`dvc repro train_annotator` writes models/annotator."
        )
    files.check_format(location, config.get("format_version"), FORMAT_VERSION)
    return config


def copy_folder(source: files.Location, target: files.Location) -> None:
    for name in sorted(files.tree(source), key=lambda name: name == CONFIG):
        files.write_bytes(f"{target}/{name}", files.read_bytes(f"{source}/{name}"))


def holds_annotator(folder: files.Location) -> bool:
    """With `annotator.backend: none`, the stage still writes a folder, which says so."""
    return files.is_file(f"{folder}/{CONFIG}") and read_config(folder)["backend"] != "none"


def load_annotator(folder: files.Location, device: str = "auto") -> Annotator:
    """It runs in fp32. Only the back end in use is imported: `transformers` takes seconds."""
    from_hub = folder == FROM_THE_HUB and not files.is_folder(folder)
    config = {"backend": "transformers"} if from_hub else read_config(folder)
    if config["backend"] == "dinov2":
        from pipeline.annotation.trained import load_trained

        return load_trained(folder, config, device)
    if config["backend"] == "transformers":
        from pipeline.annotation.pretrained import load_pretrained, open_pretrained

        if from_hub:
            return open_pretrained(Pretrained(), device)
        return load_pretrained(folder, device)
    raise UserError(
        f"{folder} holds no annotator: it was written with annotator.backend: {config['backend']}. "
        "Set that to dinov2 or transformers, and run `dvc repro train_annotator`."
    )

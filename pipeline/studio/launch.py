"""Finds the studio's models and examples, and serves its page on loopback."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from pipeline import files
from pipeline.config import layout
from pipeline.config.params import read_params
from pipeline.data.label_layers import SuppliedLabels
from pipeline.errors import UserError
from pipeline.inference.inputs import Upload, files_of
from pipeline.inference.subjects import Finder, Subject, noted
from pipeline.integrations.loading import load
from pipeline.studio.bench import NEEDS, Bench

EXAMPLES = 12
# Any site can point its own name at loopback, and its pages could then read the examples.
_LOCAL_NAMES_ONLY = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])


def serve(
    names: Sequence[str],
    examples: str | None,
    port: int | None,
    annotator: str | None,
    precision: str,
) -> None:
    own = [f"{layout.MODELS}/{name}" for name in layout.FINAL_MODELS]
    if not (names := names or [folder for folder in own if files.is_folder(folder)]):
        raise UserError(f"There is no {own[0]} here. Run `dvc repro` first, or name a model.")
    loaded = {name: load(name, annotator, precision) for name in names}
    distinct = len({model.title for model in loaded.values()}) == len(loaded)
    models = {model.title if distinct else name: model for name, model in loaded.items()}
    finders = [model.finder for model in models.values()]
    finder = next((one for one in finders if one.load), finders[0])
    bench = Bench(models, finder, _in_folder(examples, finder) if examples else _tested(finder))

    # Gradio reads this as it is imported.
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    from pipeline.studio.page import STYLE, build_page

    page = build_page(bench)
    try:
        _, address, _ = page.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            app_kwargs={"middleware": [_LOCAL_NAMES_ONLY]},
            ssr_mode=False,
            mcp_server=False,
            run_history=False,
            enable_monitoring=False,
            # Photos come inside the page's own calls, so that none is written to disk.
            max_file_size=1,
            footer_links=[],
            quiet=True,
            prevent_thread_lock=True,
            **STYLE,
        )
    except OSError:
        raise UserError(f"Port {port or 7860} is taken. Choose another with --port.") from None
    print(f"The studio is at {address} until you press Ctrl-C.", flush=True)
    page.block_thread()


def _spread(count: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, EXAMPLES)).round().astype(int).tolist()


def _in_folder(folder: str, finder: Finder) -> list[Subject]:
    photos, found = files_of(folder), []
    finder.annotator(folder, NEEDS)
    for n in _spread(len(photos)):
        try:
            found.append(finder.subject(photos[n], NEEDS))
        except UserError as error:
            noted(f"Left out: {error}")
    return found


def _tested(finder: Finder) -> list[Subject]:
    """The workspace's test photos, with their own labels. Elsewhere there are no examples."""
    found = []
    with suppress(UserError):
        own = SuppliedLabels(read_params().data, layout.Places(), "test")
        for key in _spread(len(own.photos)):
            photo = Upload(Path(own.photos.name(key)).name, own.photos.read(key))
            with suppress(UserError):
                joints, regions = own.joints(key), own.regions(key)
                found.append(finder.subject(photo, NEEDS, joints, regions, "regions"))
    return found

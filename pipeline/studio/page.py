"""The studio's page."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gradio as gr
from jinja2 import Environment, FileSystemLoader

from pipeline.body import REGION_COLOURS, REGIONS
from pipeline.data.drawing import BONES, JOINT_COLOURS
from pipeline.data.images import data_uri
from pipeline.errors import UserError
from pipeline.inference.requests import MOST_FILE_BYTES
from pipeline.studio.bench import Bench, Card

HERE = Path(__file__).parent
COMPARE = "Compare"
PARTS = [("Top", "upper"), ("Bottom", "lower"), ("Head", "head")]
_SIDED = ("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"), ("eye",), ("ear",)
JOINT_NAMES = ["nose", "neck"]
JOINT_NAMES += [f"{side} {one}" for limb in _SIDED for side in ("right", "left") for one in limb]
STYLE: dict[str, Any] = {
    # Gradio's themes would fetch their fonts from Google.
    "theme": gr.themes.Base(
        primary_hue="blue", neutral_hue="slate", font=["sans-serif"], font_mono=["monospace"]
    ),
    "css_paths": [HERE / "page.css"],
}
_TEMPLATES = Environment(loader=FileSystemLoader(HERE), autoescape=True)


def build_page(bench: Bench) -> gr.Blocks:
    cards = [bench.card(key) for key in bench.examples]
    html: Any = _TEMPLATES.get_template("parts.html").module
    legend = {
        name.replace("_", " "): REGION_COLOURS[3 * n :][:3].hex() for n, name in enumerate(REGIONS)
    }
    # Torch already uses every core, and the bench is not for several threads at once.
    worker = ThreadPoolExecutor(1)

    def look(file: dict[str, str]) -> Card:
        try:
            return worker.submit(bench.drop, file["name"], file["content"]).result()
        except UserError as error:
            return {"error": str(error)}

    def draw(choice: str, *choices: Any) -> str:
        titles = list(bench.models) if choice == COMPARE else [choice]
        try:
            drawn = worker.submit(bench.draw, titles, *choices).result()
        except UserError as error:
            return html.message(error)
        return html.results(drawn, data_uri, legend)

    def picker(name: str, example: int, editable: bool = False) -> gr.HTML:
        # Gradio runs a template as code, so no text of a user's may go into one.
        return gr.HTML(
            cards[example % len(cards)] if cards else None,
            html_template=html.picker(name, editable),
            js_on_load=(HERE / "picker.js").read_text("utf-8"),
            apply_default_css=False,
            server_functions=[look],
            elem_id=name,
            cards=cards,
            editable=editable,
            body={"bones": BONES, "colours": JOINT_COLOURS, "names": JOINT_NAMES},
            most_bytes=MOST_FILE_BYTES,
        )

    def text(content: str, **options: Any) -> gr.HTML:
        return gr.HTML(content, js_on_load=None, apply_default_css=False, **options)

    with gr.Blocks(title="posewright studio", analytics_enabled=False, fill_width=True) as page:
        text(html.header())
        with gr.Row(elem_id="panels"):
            with gr.Column(elem_classes="card", min_width=230):
                text(html.heading("Person", "Pick or drop one"))
                source = picker("source", 0)
            with gr.Column(elem_classes="card", min_width=230):
                text(html.heading("Pose", "Drag any joint"))
                pose = picker("pose", 1, editable=True)
                keep = gr.Button("Use the person's own pose", size="md")
            with gr.Column(elem_classes="card", min_width=230):
                text(html.heading("Clothes", "What to wear"))
                reference = picker("reference", 3)
                parts = gr.CheckboxGroup(PARTS, label="Take", container=False, elem_id="parts")
                blend = gr.Slider(0, 1, 1, step=0.05, label="Blend", buttons=[], elem_id="blend")
            with gr.Column(elem_classes="card", elem_id="output", scale=2, min_width=340):
                choices = [*bench.models, COMPARE] if len(bench.models) > 1 else [*bench.models]
                with gr.Row(elem_id="toolbar"):
                    text(html.heading("Result", ""), min_width=80)
                    model = gr.Radio(
                        choices, value=choices[-1], label="Model", container=False, elem_id="model"
                    )
                results = text(html.message("Drawing…"), elem_id="results")
                noisy = any(one.blueprint.isnet for one in bench.models.values())
                seed = gr.Slider(
                    0, 99, 0, step=1, label="SCA-GAN's noise seed", buttons=[], visible=noisy
                )
        text(html.footer())

        inputs: list[Any] = [model, source, pose, reference, parts, blend, seed]
        quietly: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
        keep.click(lambda card: card, source, pose, **quietly)
        changes = [page.load, *(one.change for one in inputs)]
        gr.on(changes, draw, inputs, results, trigger_mode="always_last", **quietly)
    return page

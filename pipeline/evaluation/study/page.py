"""The participants' page and its key."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from pipeline import files
from pipeline.data.geometry import place
from pipeline.data.images import data_uri, encode_png, read_photo
from pipeline.errors import UserError
from pipeline.evaluation.study.draw import Draw
from pipeline.evaluation.study.records import EXPOSURE_MS, FORMAT, Comparison, Key, Round, read_key


def key_path(page: Path) -> Path:
    return page.with_suffix(".key.json")


def make_study(drawn: Draw, seed: int, max_height: int) -> tuple[str, Key]:
    """The page's HTML and its key. The same pictures, names and seed give the same study."""
    size, encoded = _encode_alike(drawn.files(), max_height)
    # Tokens hang on what a participant lacks, so that knowing the seed does not unmask them.
    secret = files.fingerprint(
        [seed, list(drawn.real), [(file.name, encoded[file]) for file in drawn.files()]]
    )
    pictures: dict[str, str] = {}

    def embed(file: Path) -> str:
        token = files.fingerprint([secret, len(pictures)])[:16]
        pictures[token] = encoded[file]
        return token

    rounds = [
        Round(
            system=system,
            real={embed(file): file.name for file in real},
            generated={embed(file): file.name for file in drawn.generated[system]},
        )
        for system, real in drawn.real.items()
    ]
    comparisons, questions = {}, []
    for pair in drawn.compared:
        source, target = embed(pair.source), embed(pair.target)
        candidates = {embed(file): system for system, file in pair.results.items()}
        comparisons[target] = Comparison(
            source=pair.source.name, target=pair.target.name, candidates=candidates
        )
        questions.append({"source": source, "target": target, "candidates": sorted(candidates)})
    study = files.fingerprint(secret)[:16]
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    # Sorting by token erases the order in which roles and systems were added.
    html = templates.get_template("page.html").render(
        size=size,
        study={
            "format": FORMAT,
            "id": study,
            "exposure_ms": EXPOSURE_MS,
            "rounds": sorted(sorted([*one.real, *one.generated]) for one in rounds),
            "comparisons": questions,
            "pictures": dict(sorted(pictures.items())),
        },
    )
    return html, Key(study=study, seed=seed, size=size, rounds=rounds, comparisons=comparisons)


def write_study(page: Path, html: str, key: Key) -> None:
    """Write both files, unless that would orphan the answers to an earlier study."""
    kept = key_path(page)
    elsewhere = "Choose another --out, or move it away."
    if files.is_file(kept):
        try:
            earlier = read_key(kept)
        except UserError as error:
            raise UserError(f"{error} {elsewhere}") from None
        if earlier.study != key.study:
            raise UserError(
                f"{kept} is the key of a different study, whose answers cannot be tallied "
                f"without it. {elsewhere}"
            )
    elif files.is_folder(page) or (files.is_file(page) and files.read_bytes(page) != html.encode()):
        raise UserError(f"{page} exists and is not this study's page. {elsewhere}")
    # The key goes first: a page without one would collect answers that nobody can read.
    files.write_json(kept, key.model_dump())
    files.write_bytes(page, html.encode())


def _encode_alike(
    paths: Sequence[Path], max_height: int
) -> tuple[tuple[int, int], Mapping[Path, str]]:
    """Every picture as a data URI of the same height, width and length."""
    sizes = [read_photo(path).size for path in paths]
    # Enlarging would blur one side and padding would frame it, so the smallest and narrowest rule.
    height = min(max_height, *(rows for _, rows in sizes))
    size = height, max(1, min(round(height * columns / rows) for columns, rows in sizes))
    encoded = {}
    for path in dict.fromkeys(paths):
        photo = read_photo(path)
        fitted = place(photo.size, size, "crop").image(photo)
        # Bare pixels drop colour profiles. Uncompressed, smooth results are no shorter than photos.
        png = encode_png(Image.frombytes("RGB", fitted.size, fitted.tobytes()), compress_level=0)
        encoded[path] = data_uri(png)
    return size, encoded

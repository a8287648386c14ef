import base64
import io
import json
import re

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from pipeline.cli.study import study
from pipeline.errors import UserError

# Names that a careless reader would turn into a number or into markup.
FIRST, SECOND = "007", "</script><b>[red]ours"
# The red channel says where a picture came from, independently of the key.
ORIGINS = {20: "real", 120: FIRST, 220: SECOND}
PHOTOS = 16


def run(*arguments):
    return CliRunner().invoke(study, list(map(str, arguments)), catch_exceptions=False)


def picture(red, number, size, noisy=False):
    pixels = np.full((*size, 3), (red, 10 * number, 0), np.uint8)
    if noisy:
        pixels[..., 2] = np.random.default_rng(number).integers(0, 256, size)
    return Image.fromarray(pixels)


def decoded(uri):
    return Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))


def origin(uri):
    red = decoded(uri).getpixel((0, 0))[0]
    return ORIGINS[min(ORIGINS, key=lambda known: abs(known - red))]


def embedded(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page.read_text())[1])


@pytest.fixture
def build(tmp_path):
    """Builds from folders that differ in naming, format, size, shape, metadata and detail."""
    real, first, second = (tmp_path / name for name in ("photos", "one", "two"))
    for folder in real, first, second:
        folder.mkdir()
    for number in range(PHOTOS):
        target, source = f"id{number}_2_side", f"id{number ^ 1}_2_side"
        picture(20, number, (128, 96), noisy=True).save(real / f"{target}.png", icc_profile=b"icc")
        picture(120, number, (64, 48)).save(first / f"{source}_2_{target}.png")
        picture(220, number, (80, 80)).save(second / f"{source}.jpg___{target}.jpg_vis.jpg")

    def build(*options, out="study.html", systems=(f"{FIRST}={first}", f"{SECOND}={second}")):
        run("build", real, *systems, "--out", tmp_path / out, "--count", 2, *options)
        return tmp_path / out

    return build


def answer(page, participant="a", says="real", prefers=FIRST):
    """A participant who gives one answer throughout and always prefers one system."""
    data = embedded(page)
    return {
        "format": 1,
        "study": data["id"],
        "participant": participant,
        "judgements": {
            token: {"answer": says, "shown_ms": 1000} for one in data["rounds"] for token in one
        },
        "choices": {
            question["target"]: token
            for question in data["comparisons"]
            for token in question["candidates"]
            if origin(data["pictures"][token]) == prefers
        },
    }


def save(page, name, content):
    (page.parent / name).write_text(json.dumps(content))


def tally(page, *options):
    return run("tally", page.with_suffix(".key.json"), page.parent, *options)


def scores(page):
    systems = json.loads(tally(page, "--json").stdout)["systems"]
    return {name: (row["r2g"], row["g2r"], row["jab"]) for name, row in systems.items()}


def test_pictures_differ_only_in_their_pixels(build):
    page = build()
    uris = embedded(page)["pictures"].values()
    assert len({len(uri) for uri in uris}) == 1
    assert {(image.format, image.size, *image.info) for image in map(decoded, uris)} == {
        ("PNG", (48, 64))
    }
    text = re.sub(r'base64,[^"]+|\b[0-9a-f]{16}\b', "", page.read_text())
    assert not [word for word in (FIRST, "[red]", "_side", str(page.parent)) if word in text]


def test_order_in_the_page_says_nothing(build):
    places = set()
    for seed in range(8):
        data = embedded(build("--seed", seed, out=f"{seed}.html"))
        lists = {"round": data["rounds"][0], "candidate": data["comparisons"][0]["candidates"]}
        places |= {(kind, origin(data["pictures"][tokens[0]])) for kind, tokens in lists.items()}
        assert list(data["pictures"]) == sorted(data["pictures"])
    assert len(places) == 5


def test_a_round_is_half_real_and_its_pictures_appear_nowhere_else(build):
    data = embedded(build("--count", 4))
    everything = list(data["pictures"].values())
    rounds = [[data["pictures"][token] for token in one] for one in data["rounds"]]
    assert {tuple(sorted(map(origin, one))) for one in rounds} == {
        (system,) * 4 + ("real",) * 4 for system in (FIRST, SECOND)
    }
    assert {everything.count(uri) for one in rounds for uri in one} == {1}


def test_a_comparison_shows_one_pair(build):
    data = embedded(build())

    def number(token):
        return round(decoded(data["pictures"][token]).getpixel((0, 0))[1] / 10)

    for question in data["comparisons"]:
        target = number(question["target"])
        assert number(question["source"]) == target ^ 1
        assert list(map(number, question["candidates"])) == [target, target]


def test_too_few_common_pairs_names_a_count_that_fits(build, tmp_path):
    for file in sorted((tmp_path / "two").iterdir())[7:]:
        file.unlink()
    with pytest.raises(UserError, match=r"7 pairs in common.*use --count 2\."):
        build("--count", 30)
    assert not list(tmp_path.glob("study*"))
    build("--count", 2)


def test_only_the_same_study_is_overwritten(build):
    page = build()
    key = page.with_suffix(".key.json")
    before = page.read_bytes(), key.read_bytes()
    build()
    with pytest.raises(UserError, match="key of a different study"):
        build("--seed", 1)
    assert (page.read_bytes(), key.read_bytes()) == before
    key.unlink()
    with pytest.raises(UserError, match="not this study's page"):
        build("--seed", 1)
    build()
    assert (page.read_bytes(), key.read_bytes()) == before


@pytest.mark.parametrize(
    ("systems", "message"),
    [
        (["one"], "not NAME=FOLDER"),
        (["=one"], "not NAME=FOLDER"),
        (["a=one", "a=two"], "Two systems are named 'a'"),
        (["a=absent"], "cannot be listed"),
        (["a=photos"], "names a source photo"),
    ],
)
def test_mistaken_systems(build, tmp_path, monkeypatch, systems, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        build(systems=systems)


def test_tally_pools_participants_and_counts_a_copy_once(build):
    page = build()
    for name in "abc":
        save(page, f"{name}.json", answer(page, name))
    last = answer(page, "d", says="generated", prefers=SECOND)
    next(iter(last["judgements"].values()))["shown_ms"] = 4000
    save(page, "d.json", last)
    save(page, "d (1).json", last)
    assert scores(page) == {FIRST: (25, 75, 75), SECOND: (25, 75, 25)}
    result = tally(page)
    assert re.search(r"\n007 +25.00% \(2/8\) +75.00% \(6/8\) +75.00% \(6/8\)\n", result.stdout)
    assert SECOND in result.stdout
    assert "counted once" in result.stderr
    assert "still counted: 1" in result.stderr


def test_one_system_has_no_jab(build, tmp_path):
    page = build(systems=[f"{FIRST}={tmp_path / 'one'}"])
    save(page, "a.json", answer(page))
    assert scores(page) == {FIRST: (0, 100, None)}
    assert tally(page).stdout.endswith(" -\n")


def test_one_message_names_every_bad_file(build):
    page = build()
    with pytest.raises(UserError, match="No answers in"):
        tally(page)
    good = answer(page)
    bad = {
        "answers another study": answer(build("--seed", 1, out="other.html")),
        "is incomplete: 2 of 10": good | {"choices": {}},
        "names a picture": good | {"choices": dict.fromkeys(good["choices"], "x")},
        "is not an answers file: judgements.x": good | {"judgements": {"x": {"answer": "maybe"}}},
        "is not an answers file:": [],
        "is not an answers file: it has no format number": good | {"format": "1"},
        "has format version 2": good | {"format": 2},
        "and": answer(page, says="generated"),
    }
    save(page, "a.json", good)
    for number, content in enumerate(bad.values()):
        save(page, f"bad{number}.json", content)
    (page.parent / "cut.json").write_text(json.dumps(good)[:50])
    with pytest.raises(UserError) as caught:
        tally(page)
    for number, message in enumerate(bad):
        assert f"bad{number}.json {message}" in str(caught.value)
    assert "cut.json is not valid JSON" in str(caught.value)


@pytest.fixture
def tab(browser):
    return browser.new_page(offline=True)


# Times each exposure from outside the page's own code.
WATCH_STAGE = """() => {
  window.exposures = [];
  const stage = document.getElementById("stage");
  new MutationObserver(() => {
    const image = stage.querySelector("img"), last = exposures.at(-1), now = performance.now();
    if (image) exposures.push({ src: image.src, ready: image.complete, start: now });
    else if (last) last.ms ??= now - last.start;
  }).observe(stage, { childList: true });
}"""


@pytest.mark.slow
def test_a_whole_study_in_a_browser(build, tab):
    page = build()
    requests, errors = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto(page.as_uri())
    tab.evaluate(WATCH_STAGE)

    def seen():
        tab.wait_for_selector("#real:enabled")
        assert not tab.locator("img:visible").count()
        return tab.evaluate("exposures.at(-1).src")

    tab.click("#proceed")
    tab.keyboard.press("g")  # too early to count
    for _ in range(3):
        seen()
        tab.click("#real")

    data = embedded(page)
    round_of = {}
    for one in data["rounds"]:
        uris = [data["pictures"][token] for token in one]
        round_of |= dict.fromkeys(uris, ({*map(origin, uris)} - {"real"}).pop())
    script = {
        (FIRST, "real"): ["real", "generated"],  # R2G 1/2
        (FIRST, FIRST): ["real", "real"],  # G2R 2/2
        (SECOND, "real"): ["real", "real"],  # R2G 0/2
        (SECOND, SECOND): ["generated", "real"],  # G2R 1/2
    }
    for give in (lambda word: tab.keyboard.press(word[0]), lambda word: tab.click(f"#{word}")):
        tab.wait_for_selector("#proceed")
        tab.keyboard.press("Enter")
        for _ in range(4):
            uri = seen()
            give(script[round_of[uri], origin(uri)].pop())

    def place_of_second():
        assert tab.locator("figure img:visible").count() == 2
        shown = [origin(image.get_attribute("src")) for image in tab.locator("label img").all()]
        return shown.index(SECOND)

    tab.click("#proceed")
    tab.keyboard.press("Enter")  # nothing is chosen yet
    tab.keyboard.press(str(place_of_second() + 1))
    tab.keyboard.press("Enter")
    tab.locator("label").nth(1 - place_of_second()).click()  # a change of mind
    tab.locator("label").nth(place_of_second()).click()
    for button in "next", "proceed":
        with tab.expect_download() as download:
            tab.click(f"#{button}")
        download.value.save_as(page.parent / f"{button}-{download.value.suggested_filename}")

    assert scores(page) == {FIRST: (50, 100, 0), SECOND: (0, 50, 100)}
    assert json.loads(tally(page, "--json").stdout)["participants"] == 1
    exposures = tab.evaluate("exposures")
    assert [exposure["ready"] for exposure in exposures] == [True] * 11
    # A busy machine can stall any one frame, so the median carries the tight bound.
    durations = [exposure["ms"] for exposure in exposures]
    assert np.median(durations) == pytest.approx(1000, abs=20)
    assert durations == pytest.approx([1000] * 11, abs=250)
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [page.as_uri()]
    assert not errors

    shuffle = "JSON.stringify(shuffled([1, 2, 3]))"
    assert tab.evaluate(f"new Set(Array.from({{length: 300}}, () => {shuffle})).size") == 6

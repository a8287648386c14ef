import io
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

from pipeline.batch import eight_bit
from pipeline.data.edges import xdog
from pipeline.data.people import Person, make_batch
from pipeline.errors import UserError
from pipeline.inference.inputs import Upload
from pipeline.inference.subjects import joints_for

JOINTS = np.linspace((10, 10), (50, 70), 18, dtype=np.float32)


def gap(first, second):
    return np.abs(np.asarray(first, int) - np.asarray(second, int))


def test_a_labelled_photo_gives_the_generators_own_picture_without_an_annotator(model, blocks):
    random = np.random.default_rng(0)
    pixels = random.integers(256, size=(32, 24, 3), dtype=np.uint8)
    regions = random.integers(8, size=(32, 24), dtype=np.uint8)
    own, new = random.integers(24, size=(2, 18, 2)).astype(np.float32)
    photo, person = Image.fromarray(pixels), Person(pixels, own, regions=regions)
    if model.blueprint.edges:
        person = person.with_edges(xdog(photo, model.blueprint.edges))
    with torch.no_grad():
        expected = model.generator(make_batch([person], [person._replace(joints=new)], [[7]]))

    source = model.person(photo, own, Image.fromarray(regions), "regions")
    assert np.array_equal(model.transfer(source, new, seed=7).image, eight_bit(expected.image)[0])
    assert blocks.looks == 0


def test_a_photo_gives_the_same_pose_as_its_joints(model, photo):
    joints = np.linspace((15, 4), (45, 76), 18) - 0.5
    result = model.transfer(photo(), photo((15, 4, 45, 76)))
    assert gap(result.image, model.transfer(photo(), joints).image).max() <= 1
    assert gap(result.image, model.transfer(photo(), None).image).max() > 10


def test_a_batch_equals_its_pairs_and_looks_at_each_photo_once(model, photo, blocks, monkeypatch):
    first, second, pose = photo(), photo(colour="maroon"), photo((25, 4, 35, 76))
    pairs = [(first, pose), (second, pose), (first, JOINTS)] * 7
    alone = [model.transfer(*pair).image for pair in pairs[:3]] * 7
    blocks.looks, encoded, encode = 0, [], model.generator.encode
    monkeypatch.setattr(model.generator, "encode", lambda one: encoded.append(1) or encode(one))
    for result, expected in zip(model.transfer_all(pairs), alone, strict=True):
        assert gap(result.image, expected).max() <= 1
    assert (blocks.looks, len(encoded)) == (3, 2)


def test_frames_that_share_one_image_object_are_different_poses(casd, photo):
    poses = [photo(), photo((25, 4, 35, 76))]
    poses[0].save(file := io.BytesIO(), "TIFF", save_all=True, append_images=poses[1:])
    frames = ImageSequence.Iterator(Image.open(file))
    first, second = casd.transfer_all((poses[0], frame) for frame in frames)
    assert first.image != second.image


def turned(photo):
    exif = Image.Exif()
    exif[0x0112] = 6
    return photo.transpose(Image.Transpose.ROTATE_90), {"exif": exif.tobytes()}


def transparent(photo):
    hidden = Image.new("RGBA", photo.size)  # black, wherever it shows through
    hidden.paste(photo, mask=photo.convert("L").point(lambda value: 255 * (value < 255)))
    return hidden, {}


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("PNG", turned),
        ("PNG", transparent),
        ("PNG", lambda photo: (photo.convert("L"), {})),
        ("PNG", lambda photo: (Image.fromarray(np.array(photo.convert("L"), "u2") * 257), {})),
        ("TIFF", lambda photo: (photo.convert("CMYK"), {})),
        ("HEIF", lambda photo: (photo, {"quality": -1, "chroma": 444})),
    ],
)
def test_every_form_of_a_photo_gives_its_picture(casd, photo, kind, change):
    plain = photo(colour=(90, 90, 90))
    image, options = change(plain)
    image.save(file := io.BytesIO(), kind, **options)
    expected = casd.transfer(plain, JOINTS).image
    for given in (Upload("a", file.getvalue()), Image.open(file)):
        assert gap(casd.transfer(given, JOINTS).image, expected).max() <= 2


def test_a_large_jpegs_joints_are_in_its_full_size(casd, photo, tmp_path):
    large = photo((1000, 400, 2000, 3600), size=(3000, 4000))
    large.save(tmp_path / "large.jpg")
    parsing = Image.new("L", (3, 4), 5)
    subject = casd.person(tmp_path / "large.jpg", (JOINTS + 0.5) * 50 - 0.5, parsing, "regions")
    assert subject.image.size == (768, 1024)
    assert subject.joints == pytest.approx((JOINTS + 0.5) * 12.8 - 0.5, abs=0.01)


def test_the_largest_in_a_landscape_fills_its_height_and_the_user_is_told(casd, photo, caplog):
    crowd = photo((220, 50, 240, 114), (20, 60, 30, 90), size=(320, 160))
    result, alone = casd.transfer(crowd, photo()), casd.transfer(photo(), photo())
    assert result.image.size == result.parsing.size == (64, 32)
    assert result.image.crop((20, 0, 44, 32)) == alone.image
    assert result.parsing.getpalette() == alone.parsing.getpalette()
    assert result.notes == ("The photo shows 2 people. The largest is taken.",)
    assert caplog.messages == list(result.notes)


def test_a_labelled_landscape_is_cut_around_its_labels(casd, photo, blocks):
    wide, parsing = photo((220, 50, 240, 114), size=(320, 160)), Image.new("L", (320, 160))
    parsing.paste(5, (220, 50, 240, 114))
    subject = casd.person(wide, parsing=parsing, labels="regions")
    assert subject.image.height == pytest.approx(64 / 0.92, abs=1)
    assert np.count_nonzero(subject.regions) == 20 * 64
    assert blocks.looks == 0


def test_joints_far_from_the_person_are_brought_into_their_frame(casd, photo):
    subject = casd.person(photo((220, 50, 240, 114), size=(320, 160)))
    here, _ = joints_for(subject, JOINTS + np.array([200, 42]))
    elsewhere, _ = joints_for(subject, JOINTS)
    assert here == pytest.approx(JOINTS)
    assert elsewhere == pytest.approx(JOINTS)


def test_a_saved_picture_says_that_it_is_synthetic(casd, photo, tmp_path):
    casd.transfer(photo(), JOINTS).save(tmp_path / "a.png", tmp_path / "b.png")
    for name in ("a.png", "b.png"):
        with Image.open(tmp_path / name) as image:
            assert image.info["Software"] == "posewright (casd)"
            xmp = ElementTree.fromstring(image.info["xmp"])[0][0]
        kind = xmp.get("{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}DigitalSourceType")
        assert kind.endswith("/trainedAlgorithmicMedia")


@pytest.mark.parametrize("name", ["source.png", "pose.png", "top.png", "link.png"])
def test_saving_overwrites_no_input(casd, photo, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for file in ("source.png", "pose.png", "top.png"):
        photo().save(file)
    (tmp_path / "link.png").symlink_to("source.png")
    result = casd.try_on("source.png", "pose.png", upper="top.png")
    with pytest.raises(UserError, match="would be overwritten"):
        result.save(tmp_path / name)


@pytest.mark.parametrize(
    ("source", "pose", "message"),
    [
        (Image.new("RGB", (60, 80), "white"), JOINTS, "The photo shows no person"),
        (None, Image.new("RGB", (60, 80), "white"), "The pose's photo shows no person"),
        (Image.new("RGB", (2100, 100)), JOINTS, "the limit is 20 to 1"),
        (Upload("a.jpg", b"text"), JOINTS, "a.jpg is not an image"),
        (np.zeros((80, 60, 3), np.uint8), JOINTS, "must be a PIL image or a path"),
        (None, JOINTS[:17], "x and y for 18 joints"),
        (None, JOINTS * np.inf, "has no joints"),
    ],
)
def test_what_cannot_be_drawn_is_named(casd, photo, source, pose, message):
    with pytest.raises(UserError, match=message):
        casd.transfer(photo() if source is None else source, pose)

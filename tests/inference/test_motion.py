import csv
import json

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from pipeline.errors import UserError
from pipeline.inference.export import export_pairs
from pipeline.inference.motion import read_motion, smoothed
from pipeline.inference.video import opened_video

JOINTS = np.linspace((10, 10), (50, 70), 18, dtype=np.float32)


def write_video(path, images, fps=10, rotation=0, times=None):
    with av.open(path, "w") as video:
        stream = video.add_stream("h264", fps, {"crf": "0", "preset": "ultrafast"})
        stream.cctx.width, stream.cctx.height = images[0].size
        stream.set_display_rotation(rotation)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_image(image)
            frame.pts = times[number] if times else number
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def write_openpose(path, *people):
    values = [np.c_[joints, np.ones(18)].ravel().tolist() for joints in people]
    path.write_text(json.dumps({"people": [{"pose_keypoints_2d": own} for own in values]}))


def test_smoothing_halves_jitter_without_lag():
    walk = JOINTS + np.arange(100)[:, None, None] * 0.5
    jitter = np.random.default_rng(0).normal(0, 1, walk.shape)
    error = smoothed(walk + jitter, 256) - walk
    assert error.std() < 0.5
    assert abs(error.mean()) < 0.05


def test_smoothing_keeps_jumps_and_long_gaps_and_fills_a_blink():
    track = np.array([JOINTS] * 5 + [JOINTS + 40] * 5)
    track[6:8, 3] = np.nan
    expected = track.copy()
    track[2, 4] = np.nan
    assert smoothed(track, 256) == pytest.approx(expected, abs=0.01, nan_ok=True)


def test_a_walk_across_a_video_is_followed_after_one_search(casd, photo, blocks, tmp_path):
    images = [photo((x, 40, x + 20, 104), size=(320, 160)) for x in range(30, 210, 3)]
    video, subject = write_video(tmp_path / "walk.mp4", images, fps=30), casd.person(photo())
    track, fps, trace = read_motion(video, casd.finder, subject, None, True)
    assert (len(track), fps, trace.notes, blocks.searches) == (60, 30, (), 1)
    assert track[..., 1] == pytest.approx(np.tile(subject.joints[:, 1], (60, 1)), abs=1)
    assert np.abs(track - subject.joints).max() < 15
    assert np.abs(np.diff(track, axis=0)).max() < 3


def test_a_phones_video_is_turned_upright_and_given_an_even_rate(tmp_path):
    images = [Image.new("RGB", (32, 16), (grey,) * 3) for grey in (0, 80, 160, 240)]
    for image in images:
        image.paste("white", (0, 0, 8, 16))
    video = write_video(tmp_path / "a.mp4", images, rotation=-90, times=[0, 1, 4, 5])
    with opened_video(video, 10) as (frames, _, _):
        frames = list(frames)
    assert {frame.size for frame in frames} == {(16, 32)}
    assert frames[0].getpixel((8, 2))[0] > 250  # a quarter turn clockwise
    assert [round(frame.getpixel((8, 28))[0] / 80) for frame in frames] == [0, 1, 1, 1, 2, 3]


def test_a_folder_is_read_in_numeric_order_and_an_empty_frame_holds(model, photo, tmp_path):
    write_openpose(tmp_path / "f9.json", JOINTS)
    write_openpose(tmp_path / "f10.json")
    write_openpose(tmp_path / "f11.json", JOINTS[::-1])
    animation = model.animate(photo(), tmp_path, seed=3, smooth=False)
    first, held, last = (np.array(image, int) for image in animation)
    assert np.abs(held - first).max() <= 1  # so the noise is the same too
    assert np.abs(last - np.array(model.transfer(photo(), JOINTS[::-1], 3).image)).max() <= 1
    assert "nobody in 1 frames" in animation.notes[0]


def test_both_formats_keep_time_and_say_that_they_are_synthetic(casd, photo, tmp_path):
    odd = photo(size=(58, 80))
    animation = casd.animate(odd, [JOINTS + step for step in range(6)], fps=30, smooth=False)
    for name in ("a.gif", "a.mp4"):
        animation.save(tmp_path / name)
    with Image.open(tmp_path / "a.gif") as gif, av.open(tmp_path / "a.mp4") as mp4:
        for comment in (gif.info["comment"].decode(), mp4.metadata["comment"]):
            assert comment.startswith("Synthetic")
            assert "posewright (casd)" in comment
        assert gif.size == (23, 32)
        assert sum(frame.info["duration"] for frame in ImageSequence.Iterator(gif)) == 200
        assert [frame.time for frame in mp4.decode()] == pytest.approx(np.arange(6) / 30)


@pytest.mark.parametrize(
    ("name", "fps", "message"),
    [
        ("absent.mp4", None, "absent.mp4 does not exist"),
        ("text.mp4", None, "cannot be read as a video"),
        ("empty", None, "holds no photos or keypoint files"),
        ("blank.mp4", None, "shows no person"),
        ("blank.mp4", 0, "fps must be from"),
        ("long.mp4", 30, "over the limit of 18,000 frames"),
    ],
)
def test_poses_that_cannot_be_used_are_named(casd, photo, tmp_path, name, fps, message):
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "empty").mkdir()
    blank = [Image.new("RGB", (16, 16), "white")] * 2
    write_video(tmp_path / "blank.mp4", blank)
    write_video(tmp_path / "long.mp4", blank, times=[0, 7000])
    with pytest.raises(UserError, match=message):
        casd.animate(photo(), tmp_path / name, fps=fps)


def test_exported_pairs_are_the_transfers_that_their_index_names(casd, photo, tmp_path, caplog):
    (sources := tmp_path / "photos").mkdir()
    for n in range(3):
        photo((20 + 3 * n, 8, 40, 72), colour=(40 * n, 0, 0)).save(sources / f"{n}.png")
    Image.new("RGB", (60, 80), "white").save(sources / "nobody.png")
    out = tmp_path / "pairs"
    assert export_pairs(casd, sources, out) == 6
    assert len(caplog.messages) == 1
    for row in csv.DictReader((out / "pairs.csv").read_text().splitlines()):
        assert row["source"] != row["pose"]
        expected = casd.transfer(row["source"], row["pose"])
        with Image.open(out / row["image"]) as image, Image.open(out / row["parsing"]) as parsing:
            assert np.abs(np.array(image, int) - np.array(expected.image)).max() <= 1
            assert np.mean(np.array(parsing) == np.array(expected.parsing)) > 0.99
    with pytest.raises(UserError, match="already exists"):
        export_pairs(casd, sources, sources)


def test_keypoints_that_do_not_fit_do_not_end_an_export(casd, photo, tmp_path, caplog):
    photo().save(source := tmp_path / "a.png")
    (poses := tmp_path / "poses").mkdir()
    write_openpose(poses / "good.json", JOINTS)
    write_openpose(poses / "far.json", JOINTS * 10)
    assert export_pairs(casd, source, tmp_path / "pairs", poses) == 1
    assert "far.json does not lie on the photo" in caplog.text


def test_a_file_is_kept_even_if_it_came_as_an_image_or_a_person(casd, photo, tmp_path):
    photo().save(file := tmp_path / "a.gif")
    with Image.open(file) as image:
        for pose in (image, casd.person(file)):
            with pytest.raises(UserError, match="would be overwritten"):
                casd.animate(photo(), [pose]).save(file)

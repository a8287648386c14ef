"""Videos in and out."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from pipeline import files
from pipeline.data.images import check_size
from pipeline.data.provenance import generated_comment
from pipeline.errors import UserError
from pipeline.inference.inputs import check_outputs
from pipeline.inference.result import Result
from pipeline.inference.subjects import Trace
from pipeline.progress import with_progress

# PyAV is imported where it is used, since a single picture needs none of it.
if TYPE_CHECKING:
    from av import VideoFrame, VideoStream

SUFFIXES = (".gif", ".mp4")
# Browsers slow a GIF down if a frame lasts under 20 ms.
MOST_FPS, USUAL_FPS = 50, 30
MOST_FRAMES = 18_000
_SHORTER_SIDE = 720


def check_length(frames: float, name: object) -> None:
    if frames > MOST_FRAMES:
        raise UserError(f"{name} is over the limit of {MOST_FRAMES:,} frames. Give a part of it.")


@contextmanager
def opened_video(
    location: files.Location, fps: float | None
) -> Iterator[tuple[Iterator[Image.Image], float, int]]:
    """Its upright frames at an even rate, that rate, and about how many there are."""
    import av

    system, path = files.locate(location)
    try:
        # A playlist could otherwise name other files and hosts.
        with (
            system.open_input_file(path) as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}) as video,
        ):
            if not video.streams.video:
                raise UserError(f"{location} has no pictures. Give a video, or a folder of poses.")
            stream = video.streams.video[0]
            check_size((stream.cctx.width, stream.cctx.height), location)
            fps = fps or min(float(stream.average_rate or stream.guessed_rate or 1), USUAL_FPS)
            check_length(count := round((video.duration or 0) / av.time_base * fps), location)
            yield _at_even_rate(stream, fps, location), fps, count
    except (av.FFmpegError, OSError) as error:
        raise UserError(
            f"{location} cannot be read as a video: {error.strerror}. "
            "Give a video, or a folder of photos or keypoint files."
        ) from error


def _at_even_rate(stream: VideoStream, fps: float, name: object) -> Iterator[Image.Image]:
    """Phones vary their frame rate. Each tick gets the frame that is showing half a tick later."""
    stream.cctx.thread_type, ticks, start, end = "AUTO", 0, None, 0.0
    usual = 1 / float(stream.average_rate or fps)
    for frame in stream.container.decode(stream):  # type: ignore[attr-defined]
        time = end if frame.time is None else frame.time
        start = time if start is None else start
        end = time + (float(frame.duration * frame.time_base) if frame.duration else usual)
        due = max(1, round((end - start) * fps))
        check_length(due, name)
        if due > ticks:
            yield from [_upright(frame)] * (due - ticks)
            ticks = due


def _upright(frame: VideoFrame) -> Image.Image:
    scale = min(1, _SHORTER_SIDE / min(frame.width, frame.height))
    width, height = round(frame.width * scale), round(frame.height * scale)
    image = frame.to_image(width=width, height=height, interpolation="AREA")
    return image.rotate(frame.rotation, expand=True)


@dataclass(frozen=True)
class Animation:
    """Its frames are drawn as they are asked for."""

    model: str
    trace: Trace
    length: int
    fps: float
    results: Callable[[], Iterator[Result]]

    @property
    def notes(self) -> tuple[str, ...]:
        return self.trace.notes

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Image.Image]:
        return (result.image for result in self.results())

    def save(self, out: files.Location) -> None:
        """A GIF or an MP4, marked as synthetic."""
        check_outputs([out], self.trace.files, SUFFIXES)
        encode = self._gif if str(out).lower().endswith(".gif") else self._mp4
        encode(with_progress(self, "drawing", self.length, "frame"), file := io.BytesIO())
        files.write_bytes(out, file.getvalue())

    def _gif(self, frames: Iterator[Image.Image], file: io.BytesIO) -> None:
        # A GIF counts in hundredths of a second. Rounding the sums keeps the whole in time.
        lasting = 10 * np.diff((np.arange(self.length + 1) * 100 / self.fps).round().astype(int))
        next(frames).save(
            file,
            "GIF",
            save_all=True,
            append_images=frames,
            duration=lasting.tolist() if self.length > 1 else int(lasting[0]),
            loop=0,
            comment=generated_comment(self.model),
        )

    def _mp4(self, frames: Iterator[Image.Image], file: io.BytesIO) -> None:
        import av

        with av.open(file, "w", "mp4") as video:
            video.metadata["comment"] = generated_comment(self.model)
            rate = Fraction(self.fps).limit_denominator(1001)
            stream = video.add_stream("h264", rate, {"crf": "16"})
            first = next(frames)
            # Players expect colour at half the resolution, which needs even sides.
            stream.cctx.width, stream.cctx.height = (side + side % 2 for side in first.size)
            stream.cctx.pix_fmt = "yuv420p"
            for image in chain([first], frames):
                video.mux(stream.encode(av.VideoFrame.from_image(image)))
            video.mux(stream.encode())

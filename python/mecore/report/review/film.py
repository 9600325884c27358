"""A small copy of a recording that every browser plays, and seeks to the frame.

Picture i of the film is the i-th frame that the recording gave. The film's own clock only counts
pictures; the page looks up each one's frame number and time.
"""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av
import cv2
import numpy as np
from tqdm import tqdm

from mecore._checks import thread_count
from mecore._files import written_whole
from mecore._parallel import single_threaded_libraries
from mecore.io.ahead import made_ahead
from mecore.io.depth import settle_depth
from mecore.io.frames import Frame, open_frames
from mecore.report.review.recordings import Spotted, short_hash
from mecore.report.review.sheet import Sheet, lay_out

PICTURES_PER_SECOND = 25
_PICTURES_PER_KEY = 16  # a seek decodes at most so many
_ENCODER_OPTIONS = {
    "deadline": "realtime",
    "cpu-used": "8",
    "lag-in-frames": "0",
    "crf": "24",
    "b": "0",
    "row-mt": "1",
}
_LEAST_PIXELS_PER_THREAD = 300_000  # with fewer, the encoder's threads only wait for each other
# Video keeps grey levels between these, and gives "no colour" the middle level.
_BLACK, _WHITE, _NO_COLOUR = 16, 235, 128
_VIDEO_LEVELS = np.linspace(_BLACK, _WHITE, 256).round().astype(np.uint8)


@dataclass(frozen=True)
class Film:
    """A recording's film: the file, its layout, and each picture's frame number and time."""

    recording: Spotted
    path: Path
    sheet: Sheet
    numbers: "array[int]"
    seconds: "array[float]"


def write_film(recording: Spotted, folder: Path, progress: bool) -> Film:
    """Write the film in one pass over the recording, holding a few frames at a time."""
    with open_frames(settle_depth([recording.clip])[0]) as source:
        if not source.fps:
            raise ValueError("the frame rate is unknown; give it as Clip(path, fps=...)")
        frames = iter(source)
        first = next(frames, None)
        if first is None:
            raise ValueError("the recording ends before the onset")
        sheet = lay_out(first.grey.shape, recording.events)
        # Named by its content: a page that is still open never gets a film of another layout.
        name = short_hash(recording.key, recording.clip.onset, recording.clip.offset, sheet)
        film = Film(recording, folder / f"{name}.webm", sheet, array("q"), array("d"))
        counted = tqdm(
            chain([first], frames),
            f"film of {recording.name}",
            round(recording.events.duration * source.fps),
            leave=False,
            unit=" frames",
            disable=None if progress else True,
        )
        with (
            written_whole(film.path) as file,
            single_threaded_libraries(),
            made_ahead(_pictures(counted, film)) as pictures,
        ):
            _encode(pictures, sheet, file)
    return film


def _pictures(frames: Iterable[Frame], film: Film) -> Iterator[av.VideoFrame]:
    """Each frame's sheet. Its number and time are added to `film`."""
    sheet = film.sheet
    picture = np.zeros((sheet.height, sheet.width), np.uint8)
    # The grey plane, and under it the two colour planes at half the height and width.
    planes = np.full((sheet.height * 3 // 2, sheet.width), _NO_COLOUR, np.uint8)
    scene = sheet.scene.windows[0]
    for frame in frames:
        if frame.grey.shape != (scene.height, scene.width):
            raise ValueError(f"frame {frame.number} is not of the first frame's size")
        film.numbers.append(frame.number)
        film.seconds.append(frame.seconds or 0.0)
        for view in (sheet.scene, *sheet.close_ups.values()):
            view.draw(frame.number, frame.grey, picture)
        cv2.LUT(picture, _VIDEO_LEVELS, planes[: sheet.height])
        yield av.VideoFrame.from_ndarray(planes, format="yuv420p")  # copies them


def _encode(pictures: Iterable[av.VideoFrame], sheet: Sheet, file: BinaryIO) -> None:
    with av.open(file, "w", format="webm") as container:
        stream = container.add_stream("libvpx-vp9", PICTURES_PER_SECOND, _ENCODER_OPTIONS)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.height = sheet.height
        stream.codec_context.width = sheet.width
        stream.codec_context.gop_size = _PICTURES_PER_KEY
        useful_threads = max(1, sheet.height * sheet.width // _LEAST_PIXELS_PER_THREAD)
        stream.codec_context.thread_count = min(thread_count(None), useful_threads)
        for position, picture in enumerate(pictures):
            picture.pts = position
            container.mux(stream.encode(picture))
        container.mux(stream.encode())

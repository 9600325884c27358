"""Streaming the frames of clips from any source, so that a reader can shrink them as they come."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Generic, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from mecore import _core
from mecore._checks import thread_count
from mecore.video.clip import Clip, ValueRange
from mecore.video.grey import MOST_VOXELS, Frames, as_frames, stacked
from mecore.video.images import list_frames, read_image
from mecore.video.movies import Movie

R = TypeVar("R")

# What a clip's own content can cause. Anything else is a fault of the program.
INPUT_ERRORS = (ValueError, OSError)
_BATCH = 256


class Reader(Generic[R]):
    """Takes one clip's frames in order, and makes something of them."""

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self.numbers: list[int] = []
        self._shape: tuple[int, ...] | None = None

    def push(self, number: int, frame: NDArray[Any]) -> None:
        self._shape = self._shape or frame.shape
        if frame.shape != self._shape:
            raise ValueError(
                f"frames of different sizes: frame {number} is {frame.shape}, "
                f"frame {self.numbers[0]} is {self._shape}"
            )
        self.numbers.append(number)
        self.take(frame)

    def take(self, frame: NDArray[Any]) -> None:
        raise NotImplementedError

    def finish(self, fps: float | None) -> R:
        raise NotImplementedError


def read_clip(
    source: Any,
    *,
    onset: int | None = None,
    offset: int | None = None,
    value_range: ValueRange | None = None,
    n_threads: int | None = None,
) -> Frames:
    """Read a frame folder, a video file or a `Clip` as uint8 (frames, rows, columns).

    Parameters
    ----------
    onset, offset : int, optional
        The first and last frame: numbers in the file names, or counted from 1 in a video.
    value_range : (low, high), optional
        The values of black and white. By default, wide integers are scaled from the least of 10,
        12, 14 or 16 bits that holds the clip.
    """
    given: dict[str, Any] = {"onset": onset, "offset": offset, "value_range": value_range}
    clip = replace(Clip.of(source), **{k: v for k, v in given.items() if v is not None})
    ((_, result),) = stream([clip], _Whole, n_threads)
    if isinstance(result, Exception):
        raise named(result, clip)
    return result


def named(error: Exception, name: object) -> Exception:
    kind = FileNotFoundError if isinstance(error, FileNotFoundError) else ValueError
    return kind(f"{name}: {error}")


def frame_files(clip: Clip) -> dict[int, str]:
    """The file names of a clip in a frame folder, by frame number."""
    names = list_frames(clip.source)
    _check_span(clip, min(names), max(names))
    files = {number: name for number, name in names.items() if clip.holds(number)}
    if not files:
        raise ValueError("the folder holds none of these frames")
    return files


def early_frame(clip: Clip, position: int = 7) -> Frames:
    """A frame soon after the onset, past any fade from black; the last, if there are fewer."""
    if not is_movie(clip):
        *_, (_, frame) = islice(stills(clip), position + 1)
        return as_frames(frame[None], clip.value_range)[0] if clip.path else frame
    onset, colour = clip.onset or 1, None
    with Movie(clip.source) as movie:
        for number in islice(movie, min(onset + position, clip.offset or onset + position)):
            colour = movie.colour() if number >= onset else None
    if colour is None:
        raise ValueError("the video ends before the onset")
    return cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)


def source_files(clip: Clip) -> list[str]:
    """The paths of all files that a clip is read from."""
    if is_movie(clip):
        return [str(clip.path)]
    return [f"{clip.path}/{name}" for name in frame_files(clip).values()]


def is_movie(clip: Clip) -> bool:
    return clip.path is not None and not clip.path.is_dir()


def stream(
    clips: Sequence[Clip], make_reader: Callable[[Clip], Reader[R]], n_threads: int | None = 1
) -> Iterator[tuple[int, R | Exception]]:
    """Yield (position, result or error) for one clip, or for several clips of one video file."""
    if is_movie(clips[0]):
        yield from _stream_movie(clips, make_reader)
        return
    (clip,) = clips
    result: R | Exception
    try:
        reader = make_reader(clip)
        for number, frame in stills(clip, n_threads):
            reader.push(number, frame)
        result = reader.finish(clip.fps)
    except INPUT_ERRORS as error:
        result = error
    yield 0, result


def stills(clip: Clip, n_threads: int | None = 1) -> Iterator[tuple[int, NDArray[Any]]]:
    """The numbered grey frames of a folder, at their own depth, or of an array."""
    if clip.path is None:
        pixels = stacked(clip.source)
        _check_span(clip, 1, len(pixels))
        first = clip.onset or 1
        yield from enumerate(as_frames(pixels[first - 1 : clip.offset], clip.value_range), first)
        return
    files = frame_files(clip)
    if n_threads == 1:
        yield from ((number, read_image(clip.path / name)) for number, name in files.items())
        return
    numbers, paths = list(files), [clip.path / name for name in files.values()]
    for start in range(0, len(paths), _BATCH):
        images = _read_images(paths[start : start + _BATCH], n_threads)
        yield from zip(numbers[start : start + _BATCH], images, strict=True)


def _read_images(paths: list[Path], n_threads: int | None) -> list[NDArray[Any]]:
    # A joblib call takes 10 ms to notice that it is done, which is as long as a whole clip takes.
    count = min(thread_count(n_threads) or _core.max_threads(), len(paths))
    with ThreadPoolExecutor(count) as pool:
        shares = list(pool.map(lambda i: [read_image(p) for p in paths[i::count]], range(count)))
    return [shares[i % count][i // count] for i in range(len(paths))]


def _check_span(clip: Clip, first: int, last: int) -> None:
    for name, number in (("onset", clip.onset), ("offset", clip.offset)):
        if number is not None and not first <= number <= last:
            raise ValueError(f"the {name} is frame {number}, but the frames run {first} to {last}")


def _stream_movie(
    clips: Sequence[Clip], make_reader: Callable[[Clip], Reader[R]]
) -> Iterator[tuple[int, R | Exception]]:
    starts = [clip.onset or 1 for clip in clips]
    waiting = sorted(range(len(clips)), key=starts.__getitem__, reverse=True)
    readers: dict[int, Reader[R]] = {}

    def finish(i: int, last: int) -> R | Exception:
        try:
            _check_span(clips[i], 1, last)
            return readers[i].finish(clips[i].fps or movie.fps)
        except INPUT_ERRORS as error:
            return error
        finally:
            readers.pop(i, None)

    try:
        with Movie(clips[0].source) as movie:
            for number in movie:
                while waiting and starts[waiting[-1]] == number:
                    i = waiting.pop()
                    readers[i] = make_reader(clips[i])
                if readers:
                    frame = movie.grey()
                for i in list(readers):
                    try:
                        readers[i].push(number, frame)
                    except INPUT_ERRORS as error:
                        del readers[i]
                        yield i, error
                    else:
                        if number == clips[i].offset:
                            yield i, finish(i, number)
                if not waiting and not readers:
                    return
    except INPUT_ERRORS as error:
        yield from ((i, error) for i in (*readers, *waiting))
    else:
        yield from ((i, finish(i, number)) for i in (*readers, *waiting))


class _Whole(Reader[Frames]):
    def __init__(self, clip: Clip) -> None:
        super().__init__(clip)
        self._frames: list[NDArray[Any]] = []

    def take(self, frame: NDArray[Any]) -> None:
        if len(self.numbers) * frame.size > MOST_VOXELS:
            raise ValueError(f"a clip holds at most {MOST_VOXELS:,} voxels; give onset and offset")
        self._frames.append(frame)

    def finish(self, fps: float | None) -> Frames:
        return as_frames(np.stack(self._frames), self.clip.value_range if self.clip.path else None)

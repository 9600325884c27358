"""The steps between a source and the clip that a descriptor sees."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore._checks import flag, listed, number, one_of, positive, sizes, whole
from mecore.video.clip import Clip
from mecore.video.cropping import Cropping
from mecore.video.faces import SEARCHED_FRAMES, Box
from mecore.video.grey import MOST_VOXELS, Frames, as_frames, check_length
from mecore.video.magnification import magnify
from mecore.video.pictures import MOST_SIDE, median_filter, resize_frame
from mecore.video.reading import Reader
from mecore.video.steadying import estimate_apex, steady
from mecore.video.timing import MOST_FRAMES, onset_to_apex, tim

Shape = tuple[int, ...] | None


@dataclass(frozen=True)
class Preparation:
    """Settings, in the order in which they act on the cropped frames. None or 0 skips a step."""

    size: Any = 128
    fps: float | None = None  # clips of another known rate are brought to this one
    steady: bool = False
    magnify: float = 0
    band: tuple[float, ...] | None = None
    median: bool = False
    sample: int | None = None  # frames to take from the onset to the apex
    apex: str = "annotated"  # where it is valid, or always "estimate"
    tim: int | None = 20

    def __post_init__(self) -> None:
        alpha = 10 if self.magnify is True else self.magnify or 0
        checked = {
            "size": None if self.size is None else sizes("size", self.size, 2, MOST_SIDE),
            "fps": None if self.fps is None else positive("fps", self.fps),
            "steady": flag("steady", self.steady),
            "magnify": number("magnify", alpha),
            "band": self.band and tuple(positive("band", edge) for edge in listed(self.band)),
            "median": flag("median", self.median),
            "sample": whole("sample", self.sample, 2, MOST_FRAMES) if self.sample else None,
            "apex": one_of("apex", self.apex, ("annotated", "estimate")),
            "tim": whole("tim", self.tim, 2, MOST_FRAMES) if self.tim else None,
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def follows_rate(self) -> bool:
        """Whether the same motion, filmed at another frame rate, would come out differently."""
        return bool(self.magnify and not self.band) or not (self.tim or self.sample)


@dataclass
class Footage:
    """One clip's cropped frames at each size. Preparations that begin alike share their work."""

    frames: dict[Shape, Frames]
    fps: float | None
    apex: int | None  # the position of a valid annotated apex
    _done: dict[Preparation, Frames] = field(default_factory=dict)
    _estimates: dict[Shape, int] = field(default_factory=dict)

    def prepared(self, how: Preparation) -> Frames:
        clip = self.frames[how.size]
        so_far = Preparation(how.size, tim=None)
        for settings, step in self._steps(how, len(clip)):
            so_far = replace(so_far, **settings)
            if so_far not in self._done:
                self._done[so_far] = step(clip)
            clip = self._done[so_far]
        return clip

    def _steps(self, how: Preparation, length: int) -> Iterator[tuple[dict[str, Any], Any]]:
        fps = self.fps
        if how.fps and fps and abs(how.fps / fps - 1) > 0.01:
            count = max(3, round((length - 1) * how.fps / fps) + 1)
            yield {"fps": how.fps}, lambda clip: tim(clip, count)
            fps = how.fps
        if how.steady:
            yield {"steady": True}, steady
        if how.magnify:
            settings = {"magnify": how.magnify, "band": how.band}
            yield (
                settings,
                lambda clip: magnify(clip, how.magnify, band=how.band, fps=fps or how.fps),
            )
        if how.median:
            yield {"median": True}, median_filter
        if how.sample:
            share = self._apex(how) / (length - 1)
            yield (
                {"sample": how.sample, "apex": how.apex},
                lambda clip: onset_to_apex(
                    clip, max(1, round(share * (len(clip) - 1))), how.sample
                ),
            )
        if how.tim:
            yield {"tim": how.tim}, lambda clip: tim(clip, how.tim)

    def _apex(self, how: Preparation) -> int:
        if self.apex is not None and how.apex == "annotated":
            return self.apex
        if how.size not in self._estimates:
            self._estimates[how.size] = estimate_apex(self.frames[how.size])
        return self._estimates[how.size]


class FootageReader(Reader[Footage]):
    """Crops and shrinks frames as they come, so that memory does not follow the source's size."""

    def __init__(self, clip: Clip, cropping: Cropping, shapes: Collection[Shape]) -> None:
        super().__init__(clip)
        self._cropping = cropping
        self._box: Box | None = None
        self._waiting: list[Frames] = []
        self._frames: dict[Shape, list[Frames]] = {shape: [] for shape in shapes}

    def take(self, frame: NDArray[Any]) -> None:
        position = len(self.numbers) - 1
        if position >= MOST_FRAMES:
            raise ValueError(
                f"a clip has at most {MOST_FRAMES:,} frames; give onset and offset, or use spot"
            )
        if self.clip.path and (self.clip.value_range or frame.dtype != np.uint8):
            frame = as_frames(frame[None], self.clip.value_range)[0]
        self._waiting.append(frame)
        if self._box is None and position in SEARCHED_FRAMES:
            self._box = self._cropping.box(frame)
            if self._box is None and position == SEARCHED_FRAMES[-1]:
                raise ValueError(_NO_FACE)
        while self._box and self._waiting:
            face = self._box.cut(self._waiting.pop(0))
            for shape, frames in self._frames.items():
                frames.append(resize_frame(face, shape) if shape else face.copy())
                if len(frames) * frames[0].size > MOST_VOXELS:
                    raise ValueError(f"a clip holds at most {MOST_VOXELS:,} voxels; set size")

    def finish(self, fps: float | None) -> Footage:
        check_length(len(self.numbers))
        if self._box is None:
            raise ValueError(_NO_FACE)
        apex = None
        if self.clip.apex is not None and self.numbers[0] < self.clip.apex <= self.numbers[-1]:
            apex = bisect_left(self.numbers, self.clip.apex)
        return Footage({shape: np.stack(each) for shape, each in self._frames.items()}, fps, apex)


_NO_FACE = "no face was found in the first frames (crop='none' uses the frames as they are)"

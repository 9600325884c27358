"""Cropping only the frames that a method keeps."""

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import pairwise
from math import ceil

import numpy as np

from mecore.faces.cuts import Cut, apex_position, check_frame_count
from mecore.io.clip import Clip
from mecore.io.footage import MOST_FRAMES, Footage, evenly_spaced, nearest_places
from mecore.io.frames import Frame, count_frames
from mecore.io.reading import Reader

Cuts = dict[Cut, Footage]

# The tracker must still be able to follow a head across a gap. The longer of these is allowed.
_MOST_GAP_FRAMES = 3
_MOST_GAP_SECONDS = 0.1


class KeyFrameReader(Reader[Cuts]):
    """Shows each cut only the frames that it needs, so that the others are never converted.

    The footage keeps the clip's length and timing: a frame that was passed over repeats the nearest
    one that was not. Cuts that need other frames get a reader of their own, so that no cut depends
    on which others are made.
    """

    def __init__(
        self,
        clip: Clip,
        cuts: Collection[Cut],
        make_reader: Callable[[Clip, list[Cut]], Reader[Cuts]],
    ) -> None:
        super().__init__(clip)
        n_frames = min(count_frames(clip), MOST_FRAMES)  # `push` refuses more
        most_gap = max(_MOST_GAP_FRAMES, int(_MOST_GAP_SECONDS * (clip.fps or 0)))
        cuts_by_positions: dict[tuple[int, ...], list[Cut]] = {}
        for cut in cuts:
            positions = _needed_positions(cut, n_frames, most_gap)
            cuts_by_positions.setdefault(positions, []).append(cut)
        self._readers = []
        for positions, own_cuts in cuts_by_positions.items():
            thinned = replace(clip, fps=clip.fps and clip.fps * (len(positions) / n_frames))
            self._readers.append((frozenset(positions), make_reader(thinned, own_cuts)))

    def push(self, frame: Frame) -> None:
        position = len(self.numbers)
        self.numbers.append(frame.number)
        check_frame_count(len(self.numbers))
        for positions, reader in self._readers:
            if position in positions:
                reader.push(frame)

    def finish(self, fps: float | None) -> Cuts:
        return {
            cut: self._at_full_length(footage, reader.numbers)
            for _, reader in self._readers
            for cut, footage in reader.finish(fps).items()
        }

    def _at_full_length(self, footage: Footage, numbers: list[int]) -> Footage:
        if len(numbers) == len(self.numbers):
            return footage
        positions = np.searchsorted(self.numbers, numbers)
        nearest = nearest_places(positions, len(self.numbers))
        return replace(
            footage,
            frames=footage.frames[nearest],
            apex=apex_position(self),
            landmarks=None if footage.landmarks is None else footage.landmarks[nearest],
            head_pose=None if footage.head_pose is None else footage.head_pose[nearest],
        )


def _needed_positions(cut: Cut, n_frames: int, most_gap: int) -> tuple[int, ...]:
    """The key frames, and enough frames between them to follow the head."""
    if cut.key_frames is None or n_frames <= cut.key_frames:
        return tuple(range(n_frames))
    keys = evenly_spaced(n_frames - 1, cut.key_frames).tolist()
    needed = [0]
    for start, end in pairwise(keys):
        n_steps = ceil((end - start) / most_gap)
        step_frames = (end - start) / n_steps
        needed += [start + round(step * step_frames) for step in range(1, n_steps + 1)]
    return tuple(needed)

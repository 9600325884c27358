"""Counting the movements that last too long to be events."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mecore.spotting.actions import ACTIONS
from mecore.spotting.candidates import Candidate
from mecore.spotting.peaks import highest_around, is_top, lowest_after, lowest_before
from mecore.spotting.signals import Signals

ONSET_SECONDS = 0.5  # within which a movement must get going
_REST_SECONDS = 0.3  # before that
_HOLD_SHARE = 0.45  # of the longest event
_BLUR_RADII = 3
_LEAST_SCORE = 1.2  # a drift of the measurement must not count
_LEAST_RELEASE_SCORE = 1.0
_ONE_MOVEMENT_SECONDS = 0.6  # shifts that follow each other this closely are one
_LONGEST_HOLD_SECONDS = 10.0  # after this, a shift is the face's new rest


@dataclass(frozen=True, eq=False)
class Shift:
    """A part of the face has moved and stayed. `scores` says how far, for each action."""

    seconds: float
    part: str
    scores: np.ndarray

    def undoes(self, earlier: "Shift") -> bool:
        """Whether it clearly runs against the main action of an earlier shift."""
        return bool(self.scores[earlier.scores.argmax()] < -_LEAST_RELEASE_SCORE)


def shifts(signals: Signals, moments: range, longest: float, threshold: float) -> list[Shift]:
    """The lasting shifts that are complete in these moments."""
    motion = signals.motion
    onset = motion.count(ONSET_SECONDS)
    earlier = np.maximum(np.arange(len(motion)) - onset, 0)
    highest_before = -lowest_before(-signals.courses, motion.count(_REST_SECONDS))
    rest = highest_before[earlier]
    hold = motion.count(_HOLD_SHARE * longest)
    held = lowest_after(signals.courses, hold)
    # The blur carries a jump into the onset from just outside it.
    reach = onset // 2 + round(_BLUR_RADII * signals.blur) + 1
    mid_onset = (earlier + np.arange(len(motion))) // 2
    least = highest_around(signals.least, reach)[mid_onset]
    scores = (held - rest) / least
    best = scores.max(axis=1)
    is_shift = is_top(best) & (best >= _LEAST_SCORE * threshold)
    return [
        Shift(float(motion.seconds[moment]), ACTIONS[scores[moment].argmax()].part, scores[moment])
        for moment in moments
        if is_shift[moment] and moment + hold < len(motion)
    ]


class LastingCounter:
    """Counts a movement when it sets in, and not again when it is let go."""

    def __init__(self) -> None:
        self.count = 0
        self._held: list[Shift] = []
        self._last_seconds = -np.inf

    def see(self, shift: Shift, events: Sequence[Candidate]) -> None:
        """Take the next shift. It may be just a flank of one of these events."""
        onset = shift.seconds - ONSET_SECONDS
        for candidate in events:
            is_meanwhile = candidate.event.start < shift.seconds and onset < candidate.event.end
            if is_meanwhile and candidate.action.part == shift.part:
                return
        is_same_movement = shift.seconds - self._last_seconds < _ONE_MOVEMENT_SECONDS
        self._last_seconds = shift.seconds
        self._held = [h for h in self._held if shift.seconds - h.seconds < _LONGEST_HOLD_SECONDS]
        still_held = [held for held in self._held if not shift.undoes(held)]
        if len(still_held) < len(self._held):
            self._held = still_held
        elif not is_same_movement:
            self.count += 1
            self._held.append(shift)

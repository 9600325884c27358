"""Finding quick raises of both brows, also while the brows make a slower or larger movement.

On a slope, a flash need not have a top: it may only halt a descent for a moment. So its rise is
measured against the descent that came just before, and its fall against the ascent that follows.
A raise that is held has no fall by either measure.

A slope also hides where a flash starts and ends, so its bounds are the feet that it is measured at.
"""

from math import ceil

import numpy as np

from mecore.spotting.actions import ACTIONS, BROWS_UP
from mecore.spotting.candidates import Candidate, event_of
from mecore.spotting.peaks import Peak, Signal, highest_around, smoothed
from mecore.spotting.signals import FLOORS, Signals

_FLANK_SECONDS = 0.17  # from the apex to a foot
_SLOPE_SECONDS = 0.1  # beyond a foot, over which the movement beneath is measured
_MOST_HEIGHT_PER_BEND = 2

_LEAST_HEIGHT = 0.0018  # in face widths
_NOISE_BLUR_SECONDS = 0.1

_COLUMN = ACTIONS.index(BROWS_UP)


class Flashes:
    """What a stretch of motion shows of flashes.

    Attributes
    ----------
    scores : (moments,)
        Of a flash that has its apex in each moment.
    """

    def __init__(self, signals: Signals) -> None:
        rate = signals.motion.rate
        self._signals = signals
        self._heights = _heights(signals.courses[:, _COLUMN], rate)
        # A flash's shape rules out more than a floor does, so it must only exceed the other terms.
        least = smoothed(signals.least[:, [_COLUMN]], _NOISE_BLUR_SECONDS * rate)[:, 0]
        noise = least - FLOORS["brow"]
        self.scores = self._heights / np.maximum(noise, _LEAST_HEIGHT)

    def candidates(self, apexes: range, threshold: float) -> list[Candidate]:
        """The flashes that reach the threshold, and have their apex in these moments."""
        motion = self._signals.motion
        flank = ceil(_FLANK_SECONDS * motion.rate)
        highest = highest_around(self._heights[:, None], flank)[:, 0]
        is_apex = (self._heights == highest) & (self.scores >= threshold)
        candidates = []
        for apex in np.flatnonzero(is_apex).tolist():
            if apex in apexes and flank <= apex < len(motion) - flank:
                height = self._heights[apex]
                peak = Peak(apex - flank, apex, apex + flank, rise=height, fall=height)
                event = event_of(self._signals, BROWS_UP, peak, self.scores[apex], height)
                seconds = peak.duration / motion.rate
                candidates.append(Candidate(event, BROWS_UP, seconds, is_flash=True))
        return candidates


def _heights(course: Signal, rate: float) -> Signal:
    """For each moment, the height of a flash that has its apex there."""
    moments = np.arange(len(course))

    def after(seconds: float) -> Signal:
        return np.interp(moments + seconds * rate, moments, course)

    start = after(-_FLANK_SECONDS)
    end = after(_FLANK_SECONDS)
    rise = course - start
    fall = course - end
    # How far the movement beneath would go during a flank, at its speed beyond that flank's foot.
    prolonged = _FLANK_SECONDS / _SLOPE_SECONDS
    descent_before = prolonged * (after(-_FLANK_SECONDS - _SLOPE_SECONDS) - start)
    ascent_after = prolonged * (after(_FLANK_SECONDS + _SLOPE_SECONDS) - end)
    # A flash bends upwards at a foot. The top of a slow movement only gets steeper on both sides.
    bend = np.maximum(rise + descent_before, fall + ascent_after)
    limits = [
        rise + np.maximum(descent_before, 0),
        fall + np.maximum(ascent_after, 0),
        (rise + fall) / 2,
        _MOST_HEIGHT_PER_BEND * bend,
    ]
    return np.min(limits, axis=0)

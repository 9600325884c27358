"""Finding where both eyes close and open again.

Either sign is enough: the irises vanish, or the lids snap down. Narrow eyes show little iris, and a
quick blink may leave no frame in which the lids are on their way.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mecore.spotting.actions import LIDS_DOWN
from mecore.spotting.candidates import Candidate, event_of
from mecore.spotting.motion import Motion
from mecore.spotting.peaks import Peak, Signal, height_bounds, is_top, peak_at, smoothed
from mecore.spotting.places import PLACE_INDEX
from mecore.spotting.signals import Signals

_BLUR_SECONDS = 0.012
_REACH_SECONDS = 0.6
_LONGEST_BLINK_SECONDS = 0.8  # from the first move of the lids to the last
_FLUTTER_SHARE = 0.45  # of a closure's depth; a flutter of closed lids is no opening
_LEAST_REOPENING = 0.4  # how open the eyes are on one side of a blink, as a share of the other

# The irises together lose this share of what shows before and after.
_IRIS_LOSS = 0.45
_LEAST_LOSS_OF_EACH_IRIS = 0.25
_LEAST_REMAINS = 0.05  # fainter irises come and go with blur, so there the lids must tell

# Each lid drops by this many face widths so quickly, which is faster than it follows a glance.
_LID_DROP = 0.015
_LID_DROP_SECONDS = 0.07
_MISFIT_SHARE = 0.3  # a lid that shuts within a frame outruns the flow, and leaves a misfit

_LIDS = [PLACE_INDEX["left lid"], PLACE_INDEX["right lid"]]


def closures(signals: Signals, apexes: range) -> list[Candidate]:
    """The closures that are deepest in these moments. One that shows both signs comes twice."""
    motion = signals.motion
    blur = _BLUR_SECONDS * motion.rate
    reach = motion.count(_REACH_SECONDS)
    irises = smoothed(motion.irises.astype(float), blur)
    lids = smoothed(_lid_courses(motion), blur)

    # A loss of 45 % is a peak that is 45/55 times as high as what is left.
    remains = np.maximum(irises.mean(axis=1), _LEAST_REMAINS)
    least_losses = remains * _IRIS_LOSS / (1 - _IRIS_LOSS)
    scored = [
        (peak, peak.height / (peak.height + remains[peak.apex]) / _IRIS_LOSS)
        for peak in _peaks(-irises, least_losses, apexes, reach, blur)
        if _do_both_irises_vanish(irises, peak)
    ]
    scored += [
        (peak, peak.height / _LID_DROP)
        for peak in _peaks(lids, np.full(len(lids), _LID_DROP), apexes, reach, blur)
        if _do_both_lids_snap(lids, peak, motion.rate)
    ]

    candidates = []
    for peak, score in scored:
        event = event_of(signals, LIDS_DOWN, peak, score, np.ptp(lids[peak.moments].mean(axis=1)))
        seconds = peak.duration / motion.rate
        if seconds <= _LONGEST_BLINK_SECONDS:
            event = replace(event, movement="blink", blink=True, label="blink")
        else:
            event = replace(event, movement="eye closure")
        candidates.append(Candidate(event, LIDS_DOWN, seconds, is_closure=True))
    return candidates


def _lid_courses(motion: Motion) -> Signal:
    """(moments, 2): how far down each lid is."""
    followed = np.cumsum(motion.steps[:, _LIDS, 1], axis=0, dtype=float)
    # Blur and jumps of the picture leave a misfit all over the face.
    elsewhere = np.median(motion.misfits, axis=1, keepdims=True)
    unfollowed = np.maximum(motion.misfits[:, _LIDS] - elsewhere, 0)
    return followed + _MISFIT_SHARE * unfollowed


def _peaks(eyes: Signal, least: Signal, apexes: range, reach: int, blur: float) -> Iterator[Peak]:
    """Those of the mean of both eyes that are as high as `least` is at their apex."""
    closing = eyes.mean(axis=1)
    depths = height_bounds(closing[:, None], reach)[:, 0]
    for apex in np.flatnonzero(is_top(closing) & (depths >= least)).tolist():
        if apex in apexes:
            needed = max(least[apex], _FLUTTER_SHARE * depths[apex])
            if peak := peak_at(closing, apex, reach, needed, blur):
                yield peak


def _do_both_irises_vanish(irises: Signal, peak: Peak) -> bool:
    closed = irises[peak.apex]
    less_open, more_open = sorted((closed.mean() + peak.rise, closed.mean() + peak.fall))
    losses = 1 - closed / (irises[peak.moments].max(axis=0) + 1e-9)
    return bool(
        losses.min() > _LEAST_LOSS_OF_EACH_IRIS and less_open > _LEAST_REOPENING * more_open
    )


def _do_both_lids_snap(lids: Signal, peak: Peak, rate: float) -> bool:
    moments = np.arange(peak.moments.start, peak.apex + 1)
    earlier = moments - _LID_DROP_SECONDS * rate
    quickest_drops = [
        (lid[moments] - np.interp(earlier, np.arange(len(lid)), lid)).max() for lid in lids.T
    ]
    return bool(min(quickest_drops) > _LID_DROP and peak.fall > _LEAST_REOPENING * peak.rise)

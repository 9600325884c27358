"""Following a face in only some frames of a fast recording. A head moves evenly between them."""

import numpy as np

from mecore.faces.following import Sighting

_LEAST_SAMPLED_RATE = 49.9  # a recording twice as fast, or more, is sampled down towards this


def sampling_step(fps: float | None) -> int:
    """The face is followed in one of so many frames."""
    if fps is None:
        return 1
    return max(1, int(fps / _LEAST_SAMPLED_RATE))


def in_between(earlier: Sighting, later: Sighting, count: int) -> list[Sighting]:
    """The sightings in the `count` frames between these two."""
    if count == 0:
        return []
    shares = np.arange(1, count + 1, dtype=np.float32)[:, None, None] / (count + 1)
    placements = earlier.placement + shares * (later.placement - earlier.placement)
    shapes = earlier.shape + shares * (later.shape - earlier.shape)
    return [
        Sighting(placement, shape, later.fit, is_key=False)
        for placement, shape in zip(placements, shapes, strict=True)
    ]

"""A clip in memory, as preparation steps and descriptors see it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mecore.io.grey import Frames

MOST_FRAMES = 10_000
TRACKS = ("landmarks", "head_pose")  # what footage may hold for each frame, beside its picture


@dataclass(frozen=True, eq=False)
class Footage:
    """Frames, and what is known about them.

    Attributes
    ----------
    frames : uint8 (frames, rows, columns)
    fps : float or None
        The frame rate, where it is known.
    apex : int or None
        The apex frame's position, from 0, where it is known.
    landmarks : float32 (frames, points, 2) or None
        (x, y) in the pixels of `frames`, where a face was followed and they were asked for.
    remarks : tuple of str
        What the user should be told about this clip.
    head_pose : float32 (frames, 6) or None
        Pitch, yaw and roll in degrees, then the head's x, y and size in the pixels of the source,
        likewise.
    """

    frames: Frames
    fps: float | None = None
    apex: int | None = None
    landmarks: NDArray[np.float32] | None = None
    remarks: tuple[str, ...] = ()
    head_pose: NDArray[np.float32] | None = None


def evenly_spaced(last: int, count: int) -> NDArray[np.intp]:
    """`count` positions from 0 to `last`."""
    return np.rint(np.linspace(0, last, count)).astype(np.intp)


def nearest_places(positions: ArrayLike, n_frames: int) -> NDArray[np.intp]:
    """For each frame of a clip, the place of the nearest among these rising positions."""
    positions = np.asarray(positions)
    halfway = (positions[:-1] + positions[1:]) / 2
    return np.searchsorted(halfway, np.arange(n_frames))

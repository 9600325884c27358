"""Where a crop lies in a frame, and cutting it out."""

from functools import lru_cache
from math import cos, hypot, sin, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore import _core
from mecore.io.grey import Frames

# 3×3, affine. Takes (x, y, 1) in a crop, whose edges are 0 and 1, to the pixels of a frame, whose
# first pixel has its middle at (0, 0).
Placement = NDArray[np.floating[Any]]


def square(x: float, y: float, side: float, angle: float = 0.0) -> Placement:
    """A square around (x, y), turned clockwise by `angle` radians."""
    along = side * cos(angle)
    across = side * sin(angle)
    return np.array(
        [
            [along, -across, x - (along - across) / 2],
            [across, along, y - (along + across) / 2],
            [0.0, 0.0, 1.0],
        ]
    )


def middle(placement: Placement) -> NDArray[np.float64]:
    """As (x, y)."""
    return placement[:2] @ (0.5, 0.5, 1.0)


def side(placement: Placement) -> float:
    """That of a square of the same area."""
    (xx, xy, _), (yx, yy, _), _ = placement.tolist()
    return sqrt(abs(xx * yy - xy * yx))


def distance(first: Placement, second: Placement) -> float:
    """Between the middles, in sides of the first."""
    return hypot(*(middle(first) - middle(second))) / side(first)


def size_ratio(first: Placement, second: Placement) -> float:
    """The larger side over the smaller."""
    smaller, larger = sorted((side(first), side(second)))
    return larger / smaller


def moved(points: NDArray[Any], placement: Placement) -> NDArray[np.float64]:
    """Points (x, y) or (x, y, depth), taken through a placement. Depth is scaled like the side."""
    (xx, xy, x), (yx, yy, y), _ = placement.tolist()
    matrix = np.array([[xx, yx, 0], [xy, yy, 0], [0, 0, side(placement)]])
    n_axes = points.shape[-1]
    return points @ matrix[:n_axes, :n_axes] + (x, y, 0)[:n_axes]


def moved_each(points: NDArray[Any], placements: Placement) -> NDArray[np.float32]:
    """(frames, points, 2): where each frame's points lie after that frame's placement.

    One set of points, or one placement, serves all frames.
    """
    along_x = np.array(points[..., 0], np.float32)
    along_y = np.array(points[..., 1], np.float32)
    n_frames = max(len(points), len(placements))
    places = np.empty((n_frames, points.shape[1], 2), np.float32)
    for axis in (0, 1):
        per_x, per_y, shift = placements[:, axis].T[..., None].astype(np.float32)
        places[..., axis] = per_x * along_x + per_y * along_y + shift
    return places


@lru_cache(maxsize=64)
def from_pixels(rows: int, columns: int) -> Placement:
    """Takes the pixels of a crop of this size to the crop's own units."""
    return np.array([[1 / columns, 0, 0.5 / columns], [0, 1 / rows, 0.5 / rows], [0, 0, 1]])


def cut_out(
    frame: Frames, placement: Placement, shape: tuple[int, ...], dtype: type = np.uint8
) -> NDArray[Any]:
    """A crop of this shape, as uint8 or float32. The frame's border is repeated where needed."""
    crop: NDArray[Any] = np.empty(shape, dtype)
    _core.resample(frame, placement @ from_pixels(*shape), crop)
    return crop

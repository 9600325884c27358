"""Descriptors of optical flow. Shared options are described at `elcbp`."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mecore._checks import flag, thread_count, whole
from mecore.descriptors.cells import Grid, Vector, fit_grid, pool
from mecore.video.clip import ValueRange
from mecore.video.grey import Frames, as_frames
from mecore.video.steadying import estimate_apex

Flow = NDArray[np.float32]  # (rows, columns, 2): each pixel's step along x and y

_LEAST_SIDE = 16


def bi_woof(
    video: Any,
    *,
    grid: Grid = 5,
    bins: int = 8,
    apex: int | None = None,
    normalize: bool = True,
    value_range: ValueRange | None = None,
    n_threads: int | None = None,
) -> Vector:
    """Bi-weighted oriented optical flow from the first frame to the apex: 8 values for each cell.

    Directions vote with the flow's magnitude, and each cell is scaled by its mean optical strain.

    Parameters
    ----------
    apex : int, optional
        The apex frame's position, from 0. By default it is estimated from the motion.
    normalize : bool
        Whether the whole vector has length 1. Without any motion it stays zero.

    Notes
    -----
    The flow is OpenCV's DIS, where the paper uses TV-L1.

    References
    ----------
    Liong, See, Wong and Phan, "Less is more: micro-expression recognition from video using apex
    frame", 2018.
    """
    clip = _checked(video, value_range, n_threads)
    cells, bins = fit_grid(grid, (1, *clip.shape[1:]), (0, 0, 0))[1:], whole("bins", bins, 1, 360)
    if apex is None:
        apex = 1 if len(clip) == 2 else estimate_apex(clip)
    flow = dense_flow(clip[0], clip[whole("apex", apex, 1, len(clip) - 1)])
    u, v = flow[..., 0], flow[..., 1]
    (uy, ux), (vy, vx) = np.gradient(u), np.gradient(v)
    strain = np.sqrt(ux**2 + vy**2 + (uy + vx) ** 2 / 2)
    directions = np.floor(np.arctan2(v, u) * (bins / (2 * np.pi))).astype(int) % bins
    row, column = (np.arange(n) * count // n for n, count in zip(u.shape, cells, strict=True))
    places = (row[:, None] * cells[1] + column) * bins + directions
    votes = np.bincount(places.ravel(), np.hypot(u, v).ravel(), cells[0] * cells[1] * bins)
    return _as_vector(votes.reshape(*cells, bins) * pool(strain, cells)[..., None], normalize)


def region_flow(
    video: Any,
    *,
    grid: Grid = 8,
    pairs: int = 4,
    normalize: bool = True,
    value_range: ValueRange | None = None,
    n_threads: int | None = None,
) -> Vector:
    """Flow from the first frame, less the head's affine motion: the mean (x, y) of each cell.

    Parameters
    ----------
    pairs : int
        How many evenly spaced later frames are compared with the first, in each cell of time.
    normalize : bool
        Whether the whole vector has length 1, or is in pixels. Without any motion it stays zero.
    """
    clip = _checked(video, value_range, n_threads)
    cells = fit_grid(grid, (len(clip) - 1, *clip.shape[1:]), (0, 0, 0))
    count = min(cells[0] * whole("pairs", pairs), len(clip) - 1)
    later = 1 + ((np.arange(count) + 0.5) * (len(clip) - 1) / count).astype(int)
    flows = np.array([_without_head(dense_flow(clip[0], clip[i])) for i in later])
    return _as_vector(pool(flows, cells), normalize)


def dense_flow(first: Frames, second: Frames) -> Flow:
    if np.array_equal(first, second):
        return np.zeros((*first.shape, 2), np.float32)
    solver = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    solver.setFinestScale(0)
    return solver.calc(first, second, None)


def _without_head(flow: Flow) -> Flow:
    """Subtract the affine flow that fits most of the picture, by reweighted least squares."""
    y, x = np.meshgrid(
        *(np.linspace(-1, 1, n, dtype=np.float32) for n in flow.shape[:2]), indexing="ij"
    )
    basis = np.stack([x, y, np.ones_like(x)], axis=-1)
    sparse = np.s_[:: max(1, len(y) // 32), :: max(1, y.shape[1] // 32)]
    known, steps = basis[sparse].reshape(-1, 3), flow[sparse].reshape(-1, 2)
    weights = np.ones(len(known), np.float32)
    for _ in range(4):
        fit = np.linalg.solve(known.T * weights @ known, known.T * weights @ steps)
        misfit = ((steps - known @ fit) ** 2).sum(axis=1)
        weights = 1 / (1 + misfit / (2 * np.median(misfit) + np.float32(1e-6)))
    return flow - basis @ fit


def _checked(video: Any, value_range: ValueRange | None, n_threads: int | None) -> Frames:
    thread_count(n_threads)
    clip = as_frames(video, value_range)
    if len(clip) < 2:
        raise ValueError(f"too few frames: {len(clip)}, where 2 are needed")
    if min(clip.shape[1:]) < _LEAST_SIDE:
        raise ValueError(f"flow needs frames of {_LEAST_SIDE} pixels a side, not {clip.shape[1:]}")
    return clip


def _as_vector(values: NDArray[Any], normalize: bool) -> Vector:
    length = np.linalg.norm(values) if flag("normalize", normalize) else 0
    return (values / length if length > 1e-9 else values).astype(np.float32).ravel()

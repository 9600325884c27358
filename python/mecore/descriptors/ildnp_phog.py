"""ILDNP for motion, joined with PHOG-WEE for shape."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from mecore.descriptors.cells import CUBE_MARGIN, Grid, Vector, fit_grid
from mecore.descriptors.ildnp import ildnp
from mecore.descriptors.phog_wee import phog_wee
from mecore.descriptors.registry import built_in
from mecore.io.clip import ValueRange
from mecore.io.inputs import as_frames


@built_in(version=1)
def ildnp_phog(
    video: Any,
    *,
    grid: Grid = 1,
    planes: str | Iterable[str] = ("xt", "yt"),
    fusion: str = "late",
    intensity: bool = True,
    levels: int = 3,
    bins: int = 12,
    degrees: int = 360,
    plane: str = "xy",
    normalize: bool = True,
    value_range: ValueRange | None = None,
    n_threads: int | None = None,
) -> Vector:
    """The values of `phog_wee`, then those of `ildnp`, for each cell.

    Parameters
    ----------
    video : array (frames, rows, columns[, channels]), list of frames, path or Clip
        The clip. Colour is turned to grey.
    grid : int, (rows, columns) or (frames, rows, columns), default 1
        How many cells the clip is cut into. A single n means n × n in space.
    planes : one or more of "xy", "xt", "yt", default ("xt", "yt")
        The planes of the patterns. A cell holds them in this order, however they are given.
    fusion : "late" or "early", default "late"
        "late" gives a plane 64 direction bins and 4 intensity bins, "early" 256 joint ones.
    intensity : bool, default True
        Whether to use the intensity code. Without it the pattern is LDNP, with 64 bins a plane,
        and `fusion` has nothing to join.
    levels : int, default 3
        Level l, from 0, cuts the plane of a cell into 2**l × 2**l parts. At most 8.
    bins : int, default 12
        The paper's K, up to 360. Bin 0 starts to the right, and angles grow downwards.
    degrees : 360 or 180, default 360
        The range that the bins share. With 180, opposite gradients are alike.
    plane : "xy", "xt" or "yt", default "xy"
        The plane of the gradients. Their histograms are summed along the remaining axis.
    normalize : bool, default True
        Whether each pyramid, and each histogram of patterns, sums to 1.
    value_range : (low, high), optional
        The values of black and white. By default they are told from the data.
    n_threads : int, optional
        How many threads to use. By default OpenMP decides.

    Returns
    -------
    features : float32 array (cells × 388,)
        Cell by cell. 388 is for the defaults: 252 values of the pyramid and 136 of the patterns.

    Notes
    -----
    The authors' published features hold both direction histograms before both intensity
    histograms; here each plane's two stay together. See also the notes of `phog_wee` and `ildnp`.

    References
    ----------
    "Spatiotemporal features selection for spontaneous micro-expression recognition", Journal of
    Intelligent & Fuzzy Systems. doi:10.3233/JIFS-172307

    Examples
    --------
    >>> clip = np.random.default_rng(0).integers(0, 256, (5, 32, 32), np.uint8)
    >>> ildnp_phog(clip).shape
    (388,)
    """
    clip = as_frames(video, value_range)
    n_cells = math.prod(fit_grid(grid, clip.shape, CUBE_MARGIN))
    shared: dict[str, Any] = {"grid": grid, "normalize": normalize, "n_threads": n_threads}
    pyramids = phog_wee(clip, levels=levels, bins=bins, degrees=degrees, plane=plane, **shared)
    patterns = ildnp(clip, planes=planes, fusion=fusion, intensity=intensity, **shared)
    return np.hstack([pyramids.reshape(n_cells, -1), patterns.reshape(n_cells, -1)]).ravel()

"""Improved local directional number patterns."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from mecore._checks import flag, one_of, some_of
from mecore._core import CodeKind, Stencil
from mecore.descriptors.cells import CUBE_MARGIN, PLANES, Grid, Vector
from mecore.descriptors.codes import count_codes, ring_in_plane
from mecore.descriptors.registry import built_in
from mecore.io.clip import ValueRange
from mecore.io.inputs import as_frames

_FUSIONS = {"late": CodeKind.late_fusion, "early": CodeKind.early_fusion}


@built_in(version=1, is_method=False)
def ildnp(
    video: Any,
    *,
    grid: Grid = 1,
    planes: str | Iterable[str] = ("xt", "yt"),
    fusion: str = "late",
    intensity: bool = True,
    normalize: bool = True,
    value_range: ValueRange | None = None,
    n_threads: int | None = None,
) -> Vector:
    """ILDNP: the strongest and weakest Kirsch direction, and whether each is above the centre.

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
    normalize : bool, default True
        Whether each histogram sums to 1, or holds counts (as float64 if one exceeds 2**24).
    value_range : (low, high), optional
        The values of black and white. By default they are told from the data.
    n_threads : int, optional
        How many threads to use. By default OpenMP decides.

    Returns
    -------
    features : float32 array (cells × planes × bins,)
        Cell by cell, and in a cell plane by plane. By default a cell has 136 values.

    Notes
    -----
    Where the paper is silent: all planes use the voxels whose 3×3×3 cube lies in the clip, and of
    two equal directions the first counts.

    References
    ----------
    "Spatiotemporal features selection for spontaneous micro-expression recognition", Journal of
    Intelligent & Fuzzy Systems. doi:10.3233/JIFS-172307

    Examples
    --------
    >>> clip = np.random.default_rng(0).integers(0, 256, (5, 32, 32), np.uint8)
    >>> ildnp(clip).shape
    (136,)
    >>> ildnp(clip, planes="xy", fusion="early").shape
    (256,)
    """
    kind = _FUSIONS[one_of("fusion", fusion, _FUSIONS)]
    if not flag("intensity", intensity):
        kind = CodeKind.direction
    stencils = _stencils(some_of("planes", planes, PLANES), kind)
    clip = as_frames(video, value_range)
    return count_codes(clip, stencils, CUBE_MARGIN, grid, normalize, n_threads)


@lru_cache(maxsize=64)
def _stencils(planes: tuple[str, ...], kind: CodeKind) -> list[Stencil]:
    """One stencil for each plane."""
    return [Stencil(kind, ring_in_plane(plane)) for plane in planes]

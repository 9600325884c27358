"""The grid of cells that every descriptor lays over a clip, and the vector that comes of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore._checks import flag, listed, whole
from mecore.io.grey import check_length

Grid = int | tuple[int, int] | tuple[int, int, int]
Cells = tuple[int, int, int]  # how many there are along (frames, rows, columns)
Vector = NDArray[np.floating[Any]]

# A margin is how many voxels, at each end of each axis, only serve as the neighbours of others.
NO_MARGIN = (0, 0, 0)
CUBE_MARGIN = (1, 1, 1)
# The axes that run down and to the right in each plane.
PLANES = {"xy": (1, 2), "xt": (0, 2), "yt": (0, 1)}

MOST_CELLS = 65_536
MOST_SUMS = 2**24  # of one clip, for the descriptors that add up their votes in float64
_LARGEST_EXACT_FLOAT32 = 2**24


def fit_grid(grid: Grid, shape: Sequence[int], margin: Sequence[int]) -> Cells:
    """The grid as (frames, rows, columns), once it is known to fit a clip of this shape."""
    periods, rows, columns = cells_along_each_axis(grid)
    check_length(shape[0], periods + 2 * margin[0])
    least_height = rows + 2 * margin[1]
    least_width = columns + 2 * margin[2]
    if shape[1] < least_height or shape[2] < least_width:
        raise ValueError(
            f"the grid of {rows}×{columns} cells is finer than the picture: it needs "
            f"{least_height}×{least_width} pixels, and there are {shape[1]}×{shape[2]}"
        )
    n_cells = periods * rows * columns
    if n_cells > MOST_CELLS:
        raise ValueError(f"a grid has at most {MOST_CELLS:,} cells, not {n_cells:,}")
    return periods, rows, columns


def cells_along_each_axis(grid: Grid) -> Cells:
    """Any of the three ways to give a grid, as (frames, rows, columns)."""
    if isinstance(grid, int):  # the usual way, answered first because tiny clips feel the rest
        count = whole("grid", grid)
        return 1, count, count
    counts = [whole("grid", count) for count in listed(grid)]
    if len(counts) == 3:
        return counts[0], counts[1], counts[2]
    if len(counts) in (1, 2):
        return 1, counts[0], counts[-1]
    raise ValueError(f"grid must be n, (rows, columns) or (frames, rows, columns), not {grid}")


def check_vector_length(cells: Cells, values_per_cell: int, settings: str) -> None:
    """Refuse a vector that could exhaust the memory. `settings` names what makes it so long."""
    length = cells[0] * cells[1] * cells[2] * values_per_cell
    if length > MOST_SUMS:
        raise ValueError(
            f"{settings} ask for {length:,} values for each clip, and the limit is {MOST_SUMS:,}"
        )


def cell_of_each(length: int, n_cells: int) -> NDArray[np.intp]:
    """The cell in which each position along one axis lies."""
    return np.arange(length) * n_cells // length


def cell_means(values: NDArray[Any], cells: Sequence[int]) -> NDArray[Any]:
    """The mean in each cell, over as many leading axes as `cells` has."""
    for axis, n_cells in enumerate(cells):
        # Rounding up gives the first position that `cell_of_each` puts in each cell.
        edges = (np.arange(n_cells + 1) * values.shape[axis] + n_cells - 1) // n_cells
        sums = np.add.reduceat(values, edges[:-1], axis)
        later_axes = [1] * (values.ndim - axis - 1)
        lengths = np.diff(edges).reshape(-1, *later_axes)
        values = sums / lengths.astype(values.dtype)
    return values


def as_vector(histograms: NDArray[np.float64], normalize: bool) -> Vector:
    """Flatten histograms that lie along the last axis. One without votes stays zero."""
    if flag("normalize", normalize):
        totals = histograms.sum(axis=-1, keepdims=True)
        histograms = histograms / np.where(totals > 0, totals, 1)
    return histograms.astype(np.float32).ravel()


def as_counts(counts: NDArray[Any]) -> Vector:
    """Flatten counts: as float32 like every descriptor, unless that would round one."""
    if counts.max() > _LARGEST_EXACT_FLOAT32:
        return counts.astype(np.float64).ravel()
    return counts.astype(np.float32).ravel()

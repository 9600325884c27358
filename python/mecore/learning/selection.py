"""Multi-regional joint sparse learning (Enhanced LCBP, equations 9 to 15).

With Z_i the centred features of cell i and Y the centred one-hot labels, minimise over W, of shape
(cells, bins, classes),

    sum_i |Z_i W_i - Y|² + theta1 |W|² + delta sum_{u>v} 1 / |m_u - m_v|² + strength sum_g |W_g|

where m_u is class u's mean output, joined over the cells, and a group g is one bin or one cell.
This module holds W as (cells, classes, bins), which keeps the long axis innermost.

Most groups end up zero. So `select` solves for a small working set of groups with
`group_lasso.py`, and adds those that the gradient calls for until there are none.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mecore import _core
from mecore._checks import flag, number, one_of, positive, whole
from mecore.learning.arrays import Indices
from mecore.learning.group_lasso import (
    BIN_AXIS,
    CELL_AXIS,
    Array,
    GroupLasso,
    Minimum,
    Penalties,
    group_norms,
)

_GROUP_AXES = {"bin": BIN_AXIS, "cell": CELL_AXIS}
_FIRST_WORKING_SET_GROUPS = {"bin": 48, "cell": 16}
_DENSE_ONE_IN = 3  # if more than one in so many groups ask to join, the solution is not sparse


@dataclass(frozen=True)
class Selection:
    """The settings of `JointSparseSelector`, which describes them."""

    theta1: float = 0.1
    theta2: float = 0.3
    delta: float = 0.1
    power: float = 0.5
    group_by: str = "bin"
    scale_cells: bool = True
    tol: float = 1e-3
    max_iter: int = 500

    def __post_init__(self) -> None:
        for name in ("theta1", "theta2", "delta", "power"):
            object.__setattr__(self, name, number(name, getattr(self, name)))
        one_of("group_by", self.group_by, _GROUP_AXES)
        flag("scale_cells", self.scale_cells)
        positive("tol", self.tol)
        whole("max_iter", self.max_iter)


@dataclass(frozen=True, eq=False)
class Selected:
    """The solution, and how many steps the solver took to find it."""

    weights: Array  # (cells, classes, bins), for the features as they were given
    n_steps: int

    def columns(self, power: float) -> tuple[Indices, NDArray[np.float32]]:
        """The features that survive, and the factor for each: its weights' norm to this power."""
        norms = np.sqrt(np.einsum("ckb,ckb->cb", self.weights, self.weights)).ravel()
        kept = np.flatnonzero(norms)
        return kept, (norms[kept] ** power).astype(np.float32)


def select(X: Array, rows: Indices, y: Indices, n_cells: int, settings: Selection) -> Selected:
    """Solve on X[rows] and their labels `y`."""
    classes, positions = np.unique(y, return_inverse=True)
    return select_for(X, rows, np.eye(len(classes), dtype=bool)[:, positions], n_cells, settings)


def select_for(
    X: Array, rows: Indices, memberships: NDArray[np.bool_], n_cells: int, settings: Selection
) -> Selected:
    """Solve on X[rows], with a working set of groups that grows as needed.

    `memberships` is (classes, clips). A clip may be in any number of classes.
    """
    data = _CentredData(X, rows, memberships, n_cells, settings.scale_cells)
    axis = _GROUP_AXES[settings.group_by]
    weights = np.zeros_like(data.correlation)

    # A group stays zero while the norm of its gradient is below `strength`.
    gradient_norms = 2 * group_norms(data.correlation, axis)
    strength = settings.theta2 * float(gradient_norms.max())
    all_stay_zero = settings.theta2 >= 1 and settings.delta == 0
    if gradient_norms.max() == 0 or all_stay_zero:
        return Selected(weights, 0)
    # The third term keeps the strongest group alive, whatever theta2 is.
    gradient_norms[gradient_norms.argmax()] = np.inf

    penalties = Penalties(settings.theta1, settings.delta, strength, axis)
    working_set = _WorkingSet(settings.group_by, len(gradient_norms))
    n_steps = 0
    while working_set.grow(gradient_norms, strength * (1 + settings.tol)):
        groups = working_set.groups
        problem = data.problem(groups, penalties)
        # The third term is infinite at W = 0, so the first round cannot start there.
        start = weights.take(groups, axis) if n_steps else problem.ridge_solution(data.targets)
        minimum = problem.minimize(start, tol=settings.tol, max_iter=settings.max_iter)
        n_steps += minimum.n_steps
        weights.swapaxes(0, axis)[groups] = minimum.weights.swapaxes(0, axis)
        if working_set.is_full:
            break
        gradient_norms = group_norms(data.gradient(problem, minimum, groups, axis), axis)
    return Selected(weights / data.scales[:, None, None], n_steps)


class _WorkingSet:
    """The groups that are solved for. All others are zero."""

    def __init__(self, group_by: str, n_groups: int) -> None:
        self.groups = np.zeros(0, np.intp)
        self._n_groups = n_groups
        self._most_new_groups = _FIRST_WORKING_SET_GROUPS[group_by]

    @property
    def is_full(self) -> bool:
        return len(self.groups) == self._n_groups

    def grow(self, gradient_norms: Array, least_norm: float) -> bool:
        """Take in the strongest groups whose gradient exceeds this norm. False if none does."""
        is_wanted = gradient_norms > least_norm
        is_wanted[self.groups] = False
        wanted = np.flatnonzero(is_wanted)
        if len(wanted) == 0:
            return False
        if len(self.groups) and len(wanted) > self._n_groups / _DENSE_ONE_IN:
            self.groups = np.arange(self._n_groups)
        else:
            strongest_first = wanted[np.argsort(-gradient_norms[wanted], kind="stable")]
            self.groups = np.union1d(self.groups, strongest_first[: self._most_new_groups])
        self._most_new_groups = 2 * len(self.groups)
        return True


class _CentredData:
    """Z and Y. The core reads Z from the table as needed, so only the working set is held whole.

    Attributes
    ----------
    targets : (classes, clips)
        Yᵀ.
    scales : (cells,)
        What each cell was divided by.
    correlation : (cells, classes, bins)
        Yᵀ Z.
    """

    def __init__(
        self,
        X: Array,
        rows: Indices,
        memberships: NDArray[np.bool_],
        n_cells: int,
        scale_cells: bool,
    ) -> None:
        self._table = np.ascontiguousarray(X)
        self._rows = np.ascontiguousarray(rows, np.intp)
        self._one_hot = memberships.astype(X.dtype)
        self._class_sizes = memberships.sum(axis=1)
        self.targets = self._one_hot - self._one_hot.mean(axis=1, keepdims=True)

        # One pass gives each cell's mean and correlation, measured from the first clip.
        averaging = np.full(len(rows), 1 / len(rows), X.dtype)
        sums, squares = self._sums(np.tile(np.vstack([averaging, self.targets]), (n_cells, 1, 1)))
        mean_offsets = sums[:, 0]
        self._means = X[rows[0]].reshape(n_cells, -1) + mean_offsets
        self.scales = np.ones(n_cells, X.dtype)
        if scale_cells:
            variances = squares / len(rows) - np.vecdot(mean_offsets, mean_offsets)
            np.sqrt(variances, out=self.scales, where=variances > 0)
        self.correlation = sums[:, 1:] / self.scales[:, None, None]

    def problem(self, groups: Indices, penalties: Penalties) -> GroupLasso:
        """The objective on these bins or these cells alone."""
        all_columns = np.arange(self._means.size).reshape(self._means.shape)
        if penalties.axis == BIN_AXIS:
            columns = all_columns.take(groups, axis=1)
        else:
            columns = all_columns[groups]
        n_bins = self._means.shape[1]
        factors = 1 / self.scales[columns // n_bins]
        means = self._means.take(columns)
        features = _core.take_columns(self._table, self._rows, columns, means, factors)
        correlation = self.correlation.take(groups, penalties.axis)
        return GroupLasso(features, correlation, self._class_sizes, penalties)

    def gradient(self, problem: GroupLasso, minimum: Minimum, groups: Indices, axis: int) -> Array:
        """Of the smooth terms at a problem's minimum. It holds outside the problem's `groups`."""
        # It is this residual, of shape (cells, classes, clips), times Z.
        residual = np.tile(-2 * self.targets, (len(self.scales), 1, 1))
        solved_cells = groups if axis == CELL_AXIS else slice(None)
        separation_per_clip = (minimum.separation_gradient / self._class_sizes) @ self._one_hot
        residual[solved_cells] += 2 * minimum.weights @ problem.features.mT + separation_per_clip
        # Centring and scaling the residual has the same effect as doing so to the features.
        centred = residual - residual.mean(axis=2, keepdims=True)
        gradient, _ = self._sums(centred / self.scales[:, None, None])
        return gradient

    def _sums(self, factors: Array) -> tuple[Array, Array]:
        """Each cell's factors times its rows less the first, and the sum of those rows' squares."""
        return _core.cell_sums(self._table, self._rows, np.ascontiguousarray(factors))

"""The objective of `selection.py` on some of the features. cpp/kernels/group_lasso.cpp solves it.

Weights have the shape (cells, classes, bins), and a group is one position along an axis.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mecore import _core

Array = NDArray[Any]  # float32 or float64, like the features

CELL_AXIS = 0
BIN_AXIS = 2

_LEAST_RIDGE_SHARE = 1e-4  # of the largest trace, so that theta1 = 0 can be solved too


class Penalties(NamedTuple):
    """The factors of the objective's last three terms, and the axis along which groups lie."""

    theta1: float
    delta: float
    strength: float
    axis: int


class Minimum(NamedTuple):
    """Where the solver stopped."""

    weights: Array
    n_steps: int
    # Of the third term, with respect to each class's mean output: (cells, outputs, classes).
    separation_gradient: NDArray[np.float64]


class GroupLasso:
    """`features` is Z, of shape (cells, clips, bins), and `correlation` is Yᵀ Z."""

    def __init__(
        self, features: Array, correlation: Array, class_sizes: Array, penalties: Penalties
    ) -> None:
        self.features = features
        self._correlation = correlation
        self._class_means = correlation / class_sizes[:, None].astype(features.dtype)
        self._penalties = penalties
        _, n_clips, n_bins = features.shape
        # Zᵀ Z pays only where it is no larger than Z.
        self._scatter = features.mT @ features if n_bins <= n_clips else None

    def minimize(self, start: Array, *, tol: float, max_iter: int) -> Minimum:
        """Step from these weights until a step moves them by less than `tol` of their norm."""
        weights = start.copy()
        theta1, delta, strength, axis = self._penalties
        n_steps, separation_gradient = _core.solve_group_lasso(
            weights,
            self.features,
            self._scatter,
            self._correlation,
            self._class_means,
            groups_are_bins=axis == BIN_AXIS,
            theta1=theta1,
            delta=delta,
            strength=strength,
            tolerance=tol,
            max_steps=max_iter,
        )
        return Minimum(weights, n_steps, separation_gradient)

    def ridge_solution(self, targets: Array) -> Array:
        """The weights that minimise the first two terms, solved on the shorter side of Z."""
        if self._scatter is None:
            gram = self.features @ self.features.mT
            weights = self._solve_ridge(gram, targets.T) @ self.features
        else:
            weights = self._solve_ridge(self._scatter, self._correlation.mT)
        return np.ascontiguousarray(weights, self.features.dtype)

    def _solve_ridge(self, matrices: Array, right_side: Array) -> Array:
        """The transposed solution of (matrix + theta1) x = right_side for each cell, in float64."""
        matrices = np.array(matrices, float)
        traces = np.einsum("cii", matrices)
        ridge = max(self._penalties.theta1, _LEAST_RIDGE_SHARE * traces.max())
        matrices += ridge * np.eye(matrices.shape[1])
        return np.linalg.solve(matrices, right_side).mT


def group_norms(weights: Array, axis: int) -> Array:
    """The Euclidean norm of each group."""
    subscripts = "ckb,ckb->b" if axis == BIN_AXIS else "ckb,ckb->c"
    return np.sqrt(np.einsum(subscripts, weights, weights))

"""Kernel ridge regression, with the predictions for held-out subjects in closed form."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mecore.learning.arrays import Indices, Matrix

_LARGEST_UNSPLIT_SIDE = 48


class Regression(NamedTuple):
    """A clip's outputs are its kernel row @ the coefficients, plus the offsets."""

    coefficients: Matrix  # (clips, outputs)
    offsets: NDArray[np.float64]

    @classmethod
    def of_dual(cls, dual: Matrix, kernel_means: NDArray[np.float64]) -> "Regression":
        """From the solution of the centred system, and the means of the kernel's rows."""
        # Centring a new clip's kernel row comes to the same as centring the coefficients.
        centred_means = kernel_means - kernel_means.mean()
        return cls(dual - dual.mean(axis=0), dual.sum(axis=0) - centred_means @ dual)


class Ridge:
    """Least squares on one kernel, which is centred on the training clips and given a bias.

    Parameters
    ----------
    kernel : (clips, clips)
        Of the training clips.
    ridges : (clips,)
        Added to the diagonal. A clip with a smaller one is fitted more closely.
    """

    def __init__(self, kernel: Matrix, ridges: NDArray[np.float64]) -> None:
        self._means = kernel.mean(axis=0)
        self._system = kernel - self._means[:, None]
        # Adding 1 to every entry gives the regression its bias.
        self._system += 1 - (self._means - self._means.mean())
        self._system[np.diag_indices(len(kernel))] += ridges

    def solve(self, goals: Matrix) -> Regression:
        """`goals` is (clips, outputs): what the outputs should be."""
        return Regression.of_dual(np.linalg.solve(self._system, goals), self._means)

    def inverse(self) -> Matrix:
        """Of the system that `solve` solves."""
        root = _inverse_root(self._system)
        return root.T @ root

    def held_out_outputs(self, goals: Matrix, held_out: Sequence[Indices]) -> Matrix:
        """The outputs for each set of clips, in turn, had the regression been fitted without it."""
        # Of the system's inverse, only the blocks for the sets are needed.
        root = _inverse_root(self._system)
        dual = root.T @ (root @ goals)
        outputs = []
        for clips in held_out:
            columns = root[clips.min() :].take(clips, axis=1)
            errors = np.linalg.solve(columns.T @ columns, dual[clips])
            outputs.append(goals[clips] - errors)
        return np.concatenate(outputs)


def _inverse_root(matrix: Matrix) -> Matrix:
    """The inverse R of a positive definite matrix's Cholesky factor, so that Rᵀ R inverts it.

    NumPy cannot invert a triangle, and SciPy is slow to load. By halves, it is all products.
    """
    root = np.zeros_like(matrix)

    def fill(part: Matrix, out: Matrix) -> None:
        if len(part) <= _LARGEST_UNSPLIT_SIDE:
            out[:] = np.linalg.inv(np.linalg.cholesky(part))
            return
        first, second = np.s_[: len(part) // 2], np.s_[len(part) // 2 :]
        fill(part[first, first], out[first, first])
        below = part[second, first] @ out[first, first].T  # that block of the Cholesky factor
        fill(part[second, second] - below @ below.T, out[second, second])
        np.negative(out[second, second] @ below @ out[first, first], out=out[second, first])

    fill(matrix, root)
    return root

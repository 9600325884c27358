"""A trained kernel machine that no longer needs its training set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore import _core
from mecore._core import Measure
from mecore._parallel import gather
from mecore._parts import Part
from mecore.learning.arrays import Indices, Matrix
from mecore.learning.decisions import Decision
from mecore.learning.kernels import ScaledKernel, pairwise
from mecore.learning.learner import Predictor
from mecore.learning.svm import Solutions
from mecore.learning.tables import FeatureTable, only_columns

_VALUES_AT_ONCE = 2**20  # of a table, while its rows are summed into weights
_MOST_WEIGHT_VECTORS = 1000  # the pairs of 45 classes; beyond that, support vectors are smaller


@dataclass(frozen=True, eq=False)
class Summand(Part):
    """What one kernel adds to each machine's output."""

    view: int  # whose encoded features it reads
    columns: Indices | None  # None for all

    def outputs(self, features: NDArray[Any]) -> Matrix:
        """(clips, machines), from its own columns."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class LinearSummand(Summand, kind="summand/linear"):
    """A linear kernel keeps one weight vector for each machine, and no training clip."""

    weights: NDArray[Any]  # (machines, columns)
    factor: float  # of the kernel; the weights include it
    width: int  # of the view's encoded features

    def outputs(self, features: NDArray[Any]) -> Matrix:
        return pairwise(features, self.weights, Measure.dot)

    def squared_weights(self) -> NDArray[Any]:
        """How much each of the view's encoded features counts in this kernel."""
        squares = np.einsum("mf,mf->f", self.weights, self.weights) / self.factor
        return squares if self.columns is None else np.bincount(self.columns, squares, self.width)


@dataclass(frozen=True, eq=False)
class SupportSummand(Summand, kind="summand/support-vectors"):
    """Any other kernel keeps its support vectors."""

    kernel: ScaledKernel
    vectors: NDArray[Any]
    coefficients: Matrix  # (vectors, machines)

    def outputs(self, features: NDArray[Any]) -> Matrix:
        matrix = self.kernel.of_base(self.kernel.kernel.base(features, self.vectors))
        return pairwise(matrix, self.coefficients.T, Measure.dot)


@dataclass(frozen=True, eq=False)
class SparseSummand(Summand, kind="summand/sparse-support-vectors"):
    """For very many machines, each with few of the clips. They are listed as in `Machines`."""

    kernel: ScaledKernel
    vectors: NDArray[Any]
    members: Indices
    starts: Indices
    coefficients: NDArray[np.float64]  # (members,)

    def outputs(self, features: NDArray[Any]) -> Matrix:
        by_vector = self.kernel.of_base(self.kernel.kernel.base(self.vectors, features))
        thresholds = np.zeros(len(self.starts) // 2)  # the decision has the real ones
        coefficients = np.array([self.coefficients])
        members, starts = self.members, self.starts
        (by_machine,) = _core.svm_margins(by_vector, members, starts, coefficients, thresholds)
        return by_machine.T


@dataclass(frozen=True, eq=False)
class KernelPredictor(Predictor, kind="predictor/kernel-machine"):
    """Sums the kernels' outputs, and decides."""

    summands: tuple[Summand, ...]
    n_machines: int
    decision: Decision

    def scores(self, features: Sequence[NDArray[Any]]) -> Matrix:
        outputs = np.zeros((len(features[0]), self.n_machines))
        for summand in self.summands:
            outputs += summand.outputs(only_columns(features[summand.view], summand.columns))
        return self.decision.scores(outputs)

    def squared_weights(self, view: int) -> NDArray[np.float64]:
        own = [each for each in self.summands if each.view == view]
        linear = [each for each in own if isinstance(each, LinearSummand)]
        return (
            np.sum([each.squared_weights() for each in linear], axis=0) if linear else np.zeros(0)
        )


def make_svm_summand(
    view: int,
    table: FeatureTable,
    part: str,
    kernel: ScaledKernel,
    rows: Indices,
    solutions: Solutions,
) -> Summand:
    """The summand of one kernel, from the training rows and the first of an SVM's solutions."""
    machines = solutions.machines
    if len(machines) <= max(len(rows), _MOST_WEIGHT_VECTORS):
        support, coefficients = solutions.support()
        return make_summand(view, table, part, kernel, rows[support], coefficients)
    columns = table.columns(part)
    vectors = _vectors(table, rows, columns)
    members, starts = machines.members, machines.starts
    return SparseSummand(view, columns, kernel, vectors, members, starts, solutions.coefficients[0])


def make_summand(
    view: int,
    table: FeatureTable,
    part: str,
    kernel: ScaledKernel,
    rows: Indices,
    coefficients: Matrix,
) -> Summand:
    """The summand of one kernel, from the support vectors' rows and coefficients."""
    columns = table.columns(part)
    width = table.width if columns is None else len(columns)
    if kernel.kernel.kernel != "linear":
        return SupportSummand(view, columns, kernel, _vectors(table, rows, columns), coefficients)

    scaled = kernel.factor * coefficients
    weights = np.empty((scaled.shape[1], width), np.result_type(table.values.dtype, np.float32))
    step = max(1, _VALUES_AT_ONCE // max(1, len(rows)))

    def fill(left: int) -> None:
        piece = np.s_[left : left + step]
        weights[:, piece] = scaled.T @ table.take(
            rows, piece if columns is None else columns[piece]
        )

    gather(fill, range(0, width, step), local=True)
    return LinearSummand(view, columns, weights, kernel.factor, table.width)


def _vectors(table: FeatureTable, rows: Indices, columns: Indices | None) -> NDArray[Any]:
    return table.take(rows) if columns is None else table.take(rows, columns)

"""LIBSVM on a precomputed kernel. It only trains; its arrays are copied out and used in NumPy."""

from collections.abc import Iterator, Sequence
from ctypes import POINTER, byref, c_double, c_int, cast
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore.learning.kernels import Matrix

Indices = NDArray[np.intp]

ABSENT = -1e6  # the score of a class that had no training clip
_NODE = np.dtype([("index", np.intc), ("value", np.float64)], align=True)


@dataclass(frozen=True, eq=False)
class Ballot:
    """Turns the one-against-one machines' sums into a score for each class."""

    classes: Indices  # those that were trained on, of `n_classes`
    n_classes: int
    rho: NDArray[np.float64]

    def scores(self, sums: Matrix) -> Matrix:
        """A class scores its worst margin. LIBSVM's choice, by votes, always scores highest."""
        count, rows = len(self.classes), np.arange(len(sums))
        scores = np.full((len(sums), self.n_classes), ABSENT)
        if count == 1:
            scores[:, self.classes] = 0
            return scores
        first, second = _pairs(count)
        margins = np.full((len(sums), count, count), np.inf)
        decisions = sums - self.rho
        decisions[decisions == 0] = -1e-12  # as in LIBSVM, an exact tie goes to the later class
        margins[:, first, second], margins[:, second, first] = decisions, -decisions
        winners, worst = (margins > 0).sum(axis=2).argmax(axis=1), margins.min(axis=2)
        best = worst.max(axis=1)
        worst[rows, winners] = np.where(best > 0, best, best + 1e-6)
        scores[:, self.classes] = worst
        return scores


@dataclass(frozen=True, eq=False)
class Machine:
    coefficients: Matrix  # (training clips, pairs of classes)
    ballot: Ballot

    def scores(self, kernel: Matrix) -> Matrix:
        return self.ballot.scores(kernel @ self.coefficients)


def train(
    kernel: Matrix, y: Indices, class_weights: NDArray[np.float64], penalties: Sequence[float]
) -> Iterator[Machine]:
    """One machine for each value of C. `y` indexes `class_weights`."""
    from libsvm import svm

    if not np.isfinite(kernel).all():
        raise ValueError("the kernel holds NaN or infinite values")
    classes, labels = np.unique(y, return_inverse=True)
    n, count = len(y), len(classes)
    if count == 1:
        ballot = Ballot(classes, len(class_weights), np.zeros(0))
        yield from [Machine(np.zeros((n, 0)), ballot)] * len(penalties)
        return

    # LIBSVM's own conversion takes ten times as long as its training. A row is its number, its
    # kernel values and an end mark. Listing the rows by class fixes the order of the pairs.
    nodes = np.empty((n, n + 2), _NODE)
    nodes["index"] = np.append(np.arange(n + 1), -1)
    nodes["value"][:, 0], nodes["value"][:, 1:-1] = np.arange(1, n + 1), kernel
    order = np.argsort(labels, kind="stable")
    addresses = (nodes.ctypes.data + order * nodes.strides[0]).astype(np.uintp)
    targets, weights = labels[order].astype(float), class_weights[classes].astype(float)
    weight_labels = np.arange(count, dtype=np.intc)

    problem = svm.svm_problem.__new__(svm.svm_problem)
    problem.l, problem.y = n, _pointer(targets, c_double)
    problem.x = _pointer(addresses, POINTER(svm.svm_node))
    parameter = svm.svm_parameter("-t 4 -q")
    parameter.nr_weight, parameter.weight = count, _pointer(weights, c_double)
    parameter.weight_label = _pointer(weight_labels, c_int)
    svm.libsvm.svm_set_print_string_function(parameter.print_func)

    unbounded_from = np.inf
    for penalty in penalties:
        # Once no coefficient reaches its bound, a larger C has the same solution.
        if penalty < unbounded_from:
            parameter.C = penalty
            with _openmp_runtimes().limit(limits=1):
                model = svm.libsvm.svm_train(problem, parameter)
            coefficients, rho = _read(model.contents, order, labels, count)
            svm.libsvm.svm_free_and_destroy_model(byref(model))
            machine = Machine(coefficients, Ballot(classes, len(class_weights), rho))
            free = (abs(coefficients).max(axis=1) < penalty * weights[labels]).all()
            unbounded_from = penalty if free else np.inf
        yield machine


def _read(model: Any, order: Indices, labels: Indices, count: int) -> tuple[Matrix, Matrix]:
    first, _ = _pairs(count)
    rows = order[np.array(model.sv_indices[: model.l], int) - 1]
    packed = np.array([model.sv_coef[j][: model.l] for j in range(count - 1)]).T
    coefficients = np.zeros((len(order), len(first)))
    coefficients[rows[:, None], _pairs_of_class(count)[labels[rows]]] = packed
    return coefficients, np.array(model.rho[: len(first)])


@cache
def _openmp_runtimes() -> Any:
    """LIBSVM's may not be ours. Its threads only slow a fit down, and would hang a forked child."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


@cache
def _pairs(count: int) -> tuple[Indices, ...]:
    return np.triu_indices(count, 1)


@cache
def _pairs_of_class(count: int) -> Indices:
    """The pairs that each class is in, in the order of its support vectors' coefficients."""
    first, second = _pairs(count)
    return np.array([np.flatnonzero((first == c) | (second == c)) for c in range(count)])


def _pointer(array: NDArray[Any], element: Any) -> Any:
    return cast(array.ctypes.data, POINTER(element))

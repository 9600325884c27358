"""LIBSVM on a precomputed kernel. It only trains; its arrays are copied out."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from ctypes import CDLL, POINTER, byref, c_double, c_int, cast, string_at
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore.learning.arrays import Indices, Matrix

_NODE = np.dtype([("index", np.intc), ("value", np.float64)], align=True)  # LIBSVM's svm_node
_END_OF_ROW = -1
# A precomputed kernel; no shrinking, which costs such short fits more than it saves; no printing.
_OPTIONS = "-t 4 -h 0 -q"


def nodes_of(kernel: Matrix) -> NDArray[Any]:
    """A kernel matrix in LIBSVM's form. Its own conversion takes ten times as long as training."""
    if not np.isfinite(kernel).all():
        raise ValueError("the kernel holds NaN or infinite values")
    n_clips = len(kernel)
    # A row is its number, its kernel values and an end mark.
    nodes = np.empty((n_clips, n_clips + 2), _NODE)
    nodes["index"] = np.append(np.arange(n_clips + 1), _END_OF_ROW)
    nodes["value"][:, 0] = np.arange(1, n_clips + 1)
    nodes["value"][:, 1:-1] = kernel
    return nodes


def single_threaded() -> AbstractContextManager[Any]:
    """Train inside this. LIBSVM's threads only slow a fit down, and would hang a forked child."""
    return _openmp_runtimes().limit(limits=1)


class Problem:
    """Classes of the training clips. LIBSVM trains a machine for each pair of them.

    Parameters
    ----------
    labels : (clips,)
        Positions in `class_weights`, each of which occurs.
    class_weights : (classes,)
        The factors on C.
    """

    def __init__(self, labels: Indices, class_weights: NDArray[np.float64]) -> None:
        self._n_classes = len(class_weights)
        self._class_weights = np.array(class_weights, float)
        self._clip_weights = self._class_weights[labels]
        self._class_numbers = np.arange(self._n_classes, dtype=np.intc)
        # Listing the rows by class fixes the order of the pairs.
        self._order = np.argsort(labels, kind="stable")
        self._targets = labels[self._order].astype(float)

    def solve(self, nodes: NDArray[Any], penalties: Sequence[float]) -> tuple[Matrix, Matrix]:
        """The coefficients and the thresholds, for each of the rising values of C.

        The coefficients are (values of C, classes - 1, clips): a clip has one against each other
        class. The thresholds are (values of C, pairs).
        """
        svm = _libsvm()
        addresses = (nodes.ctypes.data + self._order * nodes.strides[0]).astype(np.uintp)
        problem = svm.svm_problem.__new__(svm.svm_problem)
        problem.l = len(addresses)
        problem.y = _pointer(self._targets, c_double)
        problem.x = _pointer(addresses, POINTER(svm.svm_node))
        parameter = svm.svm_parameter(_OPTIONS)
        parameter.nr_weight = self._n_classes
        parameter.weight = _pointer(self._class_weights, c_double)
        parameter.weight_label = _pointer(self._class_numbers, c_int)
        svm.libsvm.svm_set_print_string_function(_silent_printer())

        n_pairs = self._n_classes * (self._n_classes - 1) // 2
        coefficients = np.zeros((len(penalties), self._n_classes - 1, len(addresses)))
        thresholds = np.empty((len(penalties), n_pairs))
        for position, penalty in enumerate(penalties):
            parameter.C = penalty
            handle = svm.libsvm.svm_train(problem, parameter)
            self._copy_out(handle.contents, coefficients[position], thresholds[position])
            svm.libsvm.svm_free_and_destroy_model(byref(handle))

            # Once no coefficient reaches its bound, a larger C has the same solution.
            if (abs(coefficients[position]) < penalty * self._clip_weights).all():
                coefficients[position:] = coefficients[position]
                thresholds[position:] = thresholds[position]
                break
        return coefficients, thresholds

    def _copy_out(self, model: Any, coefficients: Matrix, thresholds: NDArray[np.float64]) -> None:
        support = self._order[_array(model.sv_indices, model.l, np.intc) - 1]
        for other, row in enumerate(coefficients):
            row[support] = _array(model.sv_coef[other], model.l, np.float64)
        thresholds[:] = _array(model.rho, len(thresholds), np.float64)


def _libsvm() -> Any:
    """Imported when first needed, as it loads SciPy."""
    from libsvm import svm

    return svm


@cache
def _silent_printer() -> Any:
    """A C function that only reads its text. LIBSVM's own would take the GIL for every line."""
    return cast(CDLL(None).strlen, _libsvm().PRINT_STRING_FUN)


@cache
def _openmp_runtimes() -> Any:
    """LIBSVM's may not be ours."""
    from threadpoolctl import ThreadpoolController

    _libsvm()
    return ThreadpoolController().select(user_api="openmp")


def _pointer(array: NDArray[Any], element: Any) -> Any:
    return cast(array.ctypes.data, POINTER(element))


def _array(pointer: Any, length: int, dtype: type) -> NDArray[Any]:
    return np.frombuffer(string_at(pointer, length * np.dtype(dtype).itemsize), dtype)

"""Scores from confusion matrices. All take any number of leading axes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def confusion(truth: NDArray[Any], predicted: NDArray[Any], n_classes: int) -> NDArray[np.intp]:
    """Rows are true classes and columns predicted ones."""
    counts = np.bincount(truth * n_classes + predicted, minlength=n_classes**2)
    return counts.reshape(n_classes, n_classes)


def accuracy(counts: NDArray[Any]) -> Any:
    return _hits(counts).sum(axis=-1) / counts.sum(axis=(-2, -1))


def uf1(counts: NDArray[Any]) -> Any:
    """The mean of 2TP / (2TP + FP + FN) over the classes that occur or are predicted."""
    return _mean_ratio(2 * _hits(counts), counts.sum(axis=-1) + counts.sum(axis=-2))


def uar(counts: NDArray[Any]) -> Any:
    """The mean recall over the classes that occur."""
    return _mean_ratio(_hits(counts), counts.sum(axis=-1))


METRICS = {"accuracy": accuracy, "uf1": uf1, "uar": uar}


def _hits(counts: NDArray[Any]) -> NDArray[Any]:
    return np.diagonal(counts, axis1=-2, axis2=-1)


def _mean_ratio(above: NDArray[Any], below: NDArray[Any]) -> Any:
    return (above / np.where(below > 0, below, 1)).sum(axis=-1) / (below > 0).sum(axis=-1)

"""Minimising a smooth function of a few positive weights. SciPy's solvers take longer to load."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Objective = Callable[[Vector], tuple[float, Vector]]  # gives the value and the gradient

_MOST_STEPS = 100
_MOST_HALVINGS = 40
_SETTLED_GAIN = 1e-10
_LEAST_CURVATURE = 1e-9
# As shares of the weights' sum:
_PROBE = 1e-6  # the step over which the gradient's change gives the curvature
_NEAR_BOUND = 1e-3
_LONGEST_STEP = 2
_MOST_LOST = 0.5  # in one step; near zero, a function of the weights' shares would trap them


def minimize(objective: Objective, weights: Vector, least: float) -> Vector:
    """A minimum with no weight below `least`, by projected Newton steps from these weights."""
    value, gradient = objective(weights)
    for _ in range(_MOST_STEPS):
        step = _newton_step(objective, weights, gradient)
        for _ in range(_MOST_HALVINGS):
            tried = np.maximum(weights + step, least)
            tried_value, tried_gradient = objective(tried)
            if tried_value <= value:
                break
            step /= 2
        else:
            break
        gain = value - tried_value
        weights, value, gradient = tried, tried_value, tried_gradient
        if gain < _SETTLED_GAIN:
            break
    return weights


def _newton_step(objective: Objective, weights: Vector, gradient: Vector) -> Vector:
    total = weights.sum()
    probe = _PROBE * total
    nearby = weights + probe * np.eye(len(weights))
    hessian = np.array([objective(each)[1] - gradient for each in nearby]) / probe

    # A weight that presses on its bound cannot move far, so the others must not count on it.
    is_free = (weights > _NEAR_BOUND * total) | (gradient < 0)
    hessian = np.where(np.outer(is_free, is_free), hessian, np.diag(hessian.diagonal()))
    # Where the function curves downwards, the step still goes downhill.
    curvatures, axes = np.linalg.eigh(hessian)
    step = -axes @ (gradient @ axes / np.maximum(abs(curvatures), _LEAST_CURVATURE))
    step[~is_free] = np.maximum(step, -weights)[~is_free]
    lost = -step.sum(where=step < 0)
    return step / max(1, abs(step).max() / (_LONGEST_STEP * total), lost / (_MOST_LOST * total))

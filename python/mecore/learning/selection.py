"""Multi-regional joint sparse learning (Enhanced LCBP, equations 9 to 15).

With Z_i the centred features of cell i and Y the centred one-hot labels, minimise over W, of shape
(cells, bins, classes),

    sum_i |Z_i W_i - Y|² + theta1 |W|² + delta sum_{u>v} 1 / |m_u - m_v|² + strength sum_g |W_g|

where m_u is class u's mean output, joined over the cells, and a group g is one bin or one cell.
This module holds W as (cells, classes, bins), which keeps the long axis innermost.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore import _core
from mecore._checks import flag, number, one_of, positive, whole

Array = NDArray[Any]  # float32 or float64, like the features
Indices = NDArray[np.intp]

_FIRST_GROUPS = {"bin": 48, "cell": 16}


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
        one_of("group_by", self.group_by, _FIRST_GROUPS)
        flag("scale_cells", self.scale_cells)
        positive("tol", self.tol)
        whole("max_iter", self.max_iter)


@dataclass(frozen=True, eq=False)
class Selected:
    weights: Array  # for the features as they were given
    n_steps: int

    def columns(self, power: float) -> tuple[Indices, NDArray[np.float32]]:
        """The features that survive, and the factor for each."""
        norms = np.sqrt(np.einsum("ckb,ckb->cb", self.weights, self.weights)).ravel()
        kept = np.flatnonzero(norms)
        return kept, (norms[kept] ** power).astype(np.float32)


class Smooth:
    """The first three terms, for features Z of shape (cells, clips, bins) and their Yᵀ Z."""

    def __init__(
        self, features: Array, correlation: Array, counts: Array, settings: Selection
    ) -> None:
        self.features, self.correlation, self.settings = features, correlation, settings
        self.means = correlation / counts[:, None].astype(features.dtype)
        self._gram = features.mT @ features if features.shape[2] <= features.shape[1] else None

    def product(self, w: Array) -> Array:
        """W (Zᵀ Z + theta1). It is linear, so the solver extrapolates it along with W."""
        product = _core.scatter_product(self.features, w) if self._gram is None else w @ self._gram
        return product + self.settings.theta1 * w

    def separation(self, outputs: Array) -> tuple[float, Array]:
        """The third term and its gradient, in the class means' outputs that `outputs` gives."""
        joined = outputs.swapaxes(0, 2).reshape(outputs.shape[2], -1)
        inner = joined @ joined.T
        distances = inner.diagonal() + inner.diagonal()[:, None] - 2 * inner
        np.fill_diagonal(distances, np.inf)
        inverse = 1 / np.maximum(distances, 1e-12)
        pull = inverse**2 - np.diag((inverse**2).sum(axis=1))
        return self.settings.delta * inverse.sum() / 2, 2 * self.settings.delta * outputs @ pull

    def outputs(self, w: Array) -> Array:
        """(cells, outputs, classes)."""
        return np.vecdot(w[:, :, None], self.means[:, None]).astype(float)

    def gradient(self, product: Array, pull: Array) -> Array:
        return 2 * (product - self.correlation) + pull.astype(product.dtype) @ self.means

    def ridge(self, targets: Array) -> Array:
        """Solved on the shorter side of Z."""
        z, narrow = self.features, self._gram is not None
        gram = np.array(self._gram if narrow else z @ z.mT, float)
        gram += max(self.settings.theta1, 1e-4 * np.einsum("cii", gram).max()) * np.eye(
            gram.shape[1]
        )
        solution = np.linalg.solve(gram, self.correlation.mT if narrow else targets.T).mT
        return np.ascontiguousarray(solution if narrow else solution @ z, z.dtype)


def select(X: Array, rows: Indices, y: Indices, n_cells: int, settings: Selection) -> Selected:
    """Solve on X[rows] and their labels `y`, with a working set of groups that grows as needed."""
    _, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
    one_hot = np.eye(len(counts), dtype=X.dtype)[:, labels]
    targets = one_hot - one_hot.mean(axis=1, keepdims=True)
    data = _Cells(X, rows, n_cells, settings.scale_cells, targets)
    axis = 2 if settings.group_by == "bin" else 0
    weights, n_steps = np.zeros_like(data.correlation), 0
    pressure = 2 * _group_norms(data.correlation, axis)
    strength = settings.theta2 * float(pressure.max())
    if pressure.max() == 0 or (settings.theta2 >= 1 and settings.delta == 0):
        return Selected(weights, 0)

    # The third term keeps the strongest group alive, whatever theta2 is.
    pressure[pressure.argmax()] = np.inf
    active, room = np.zeros(0, np.intp), _FIRST_GROUPS[settings.group_by]
    while len(wanted := np.flatnonzero(pressure > strength * (1 + settings.tol))):
        if len(active) and len(wanted) > len(pressure) / 3:  # the solution is not sparse
            active = np.arange(len(pressure))
        else:
            active = np.union1d(active, wanted[np.argsort(-pressure[wanted], kind="stable")[:room]])
        smooth = Smooth(
            data.gather(active, axis), data.correlation.take(active, axis), counts, settings
        )
        start = weights.take(active, axis) if n_steps else smooth.ridge(targets)
        w, steps = _descend(smooth, start, strength, axis)
        weights.swapaxes(0, axis)[active] = w.swapaxes(0, axis)
        n_steps, room = n_steps + steps, 2 * len(active)
        if len(active) == len(pressure):
            break

        # The gradient outside the working set is this residual times Z.
        pull = smooth.separation(smooth.outputs(w))[1] / counts
        residual = np.repeat(-2 * targets[None], n_cells, axis=0)
        residual[np.s_[:] if axis else active] += 2 * w @ smooth.features.mT + pull @ one_hot
        pressure = _group_norms(data.correlate(residual), axis)
        pressure[active] = 0
    return Selected(weights / data.scales[:, None, None], n_steps)


class _Cells:
    """Z, made one cell at a time, so that only the working set is held whole."""

    def __init__(self, X: Array, rows: Indices, n_cells: int, scale: bool, targets: Array) -> None:
        self._cells, self._rows = X.reshape(len(X), n_cells, -1), rows
        self._means = np.empty(self._cells.shape[1:], X.dtype)
        self.scales = np.ones(n_cells, X.dtype)
        self.correlation = np.empty((n_cells, len(targets), self._cells.shape[2]), X.dtype)
        weights = np.vstack([np.full(len(rows), 1 / len(rows), X.dtype), targets])
        for i in range(n_cells):
            # Through the first row, so that a constant feature comes out as exactly zero.
            cell, origin = self._cells[rows, i], self._cells[rows[0], i]
            cell -= origin
            sums = weights @ cell
            self._means[i] = origin + sums[0]
            variance = np.vdot(cell, cell) / len(rows) - np.vdot(sums[0], sums[0])
            if scale and variance > 0:
                self.scales[i] = np.sqrt(variance)
            self.correlation[i] = sums[1:] / self.scales[i]

    def correlate(self, residual: Array) -> Array:
        centred = (residual - residual.mean(axis=2, keepdims=True)) / self.scales[:, None, None]
        return np.array([left @ self._cells[self._rows, i] for i, left in enumerate(centred)])

    def gather(self, groups: Indices, axis: int) -> Array:
        cells = range(len(self.scales)) if axis else groups
        some = axis and len(groups) < self._means.shape[1]
        features = np.empty(
            (len(cells), len(self._rows), len(groups) if axis else self._means.shape[1]),
            self.scales.dtype,
        )
        for out, i in zip(features, cells, strict=True):
            cell, mean = self._cells[self._rows, i], self._means[i]
            if some:
                cell, mean = cell.take(groups, axis=1), mean[groups]
            np.subtract(cell, mean, out=out)
            out *= 1 / self.scales[i]
        return features


def _group_norms(w: Array, axis: int) -> Array:
    return np.sqrt(np.einsum("ckb,ckb->b" if axis else "ckb,ckb->c", w, w))


def _descend(smooth: Smooth, w: Array, strength: float, axis: int) -> tuple[Array, int]:
    """Accelerated proximal gradient, with a backtracking line search and adaptive restart."""
    settings, tiny = smooth.settings, float(np.finfo(w.dtype).tiny)
    product = smooth.product(w)
    ahead, ahead_product = w, product
    curvature = 2 * float(np.vdot(w, product) / (np.vdot(w, w) + tiny)) + 1e-12
    age = 0
    for step in range(1, settings.max_iter + 1):
        outputs = smooth.outputs(ahead)
        separation, pull = smooth.separation(outputs)
        gradient = smooth.gradient(ahead_product, pull)
        for _ in range(80):
            new = ahead - gradient * (1 / curvature)
            norms = _group_norms(new, axis)
            keep = np.maximum(norms - strength / curvature, 0) / (norms + tiny)
            new *= keep if axis else keep[:, None, None]
            move, new_product = new - ahead, smooth.product(new)
            length, shift = float(np.vdot(move, move)), smooth.outputs(move)
            # How far the function lies above its tangent, without subtracting large values.
            excess = float(np.vdot(move, new_product - ahead_product))
            excess += smooth.separation(outputs + shift)[0] - separation - np.vdot(pull, shift)
            if excess <= curvature / 2 * length + 1e-13 * separation or length == 0:
                break
            curvature *= 2
        if length <= settings.tol**2 * np.vdot(new, new):
            return new, step
        change = new - w
        age = 0 if np.vdot(move, change) < 0 else age + 1
        momentum = max(0, (age - 1) / (age + 2))
        ahead, ahead_product = (
            new + momentum * change,
            new_product + momentum * (new_product - product),
        )
        w, product, curvature = new, new_product, 0.97 * curvature
    return w, settings.max_iter

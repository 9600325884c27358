"""Multi-regional joint sparse learning (Enhanced LCBP, equations 9 to 15).

With Z_i the centred features of cell i and Y the centred one-hot labels, minimise over W, of shape
(cells, bins, classes),

    sum_i |Z_i W_i - Y|² + theta1 |W|² + delta sum_{u>v} 1 / |m_u - m_v|² + strength sum_g |W_g|

where m_u is class u's mean output, joined over the cells, and a group g is one bin or one cell.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore._checks import flag, number, one_of, positive, whole

Array = NDArray[np.float64]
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
    weights: Array  # (cells, bins, classes), for the features as they were given
    n_steps: int

    def columns(self, power: float) -> tuple[Indices, NDArray[np.float32]]:
        """The features that survive, and the factor for each."""
        norms = np.sqrt(np.einsum("cbk,cbk->cb", self.weights, self.weights)).ravel()
        kept = np.flatnonzero(norms)
        return kept, (norms[kept] ** power).astype(np.float32)


class Smooth:
    """The first three terms, less a constant, for features of shape (cells, clips, bins)."""

    def __init__(self, features: NDArray[Any], one_hot: Array, settings: Selection) -> None:
        self.features, self.settings = features, settings
        sums = features.mT @ one_hot.astype(features.dtype)
        self.correlation = sums.astype(float)  # Zᵀ Y: as Z is centred, Y need not be
        self.means = (self.correlation / one_hot.sum(axis=0)).mT.copy()
        narrow = features.shape[2] <= features.shape[1] // 2
        self.gram = (features.mT @ features).astype(float) if narrow else None
        self._targets = one_hot - one_hot.mean(axis=0)

    def product(self, w: Array) -> Array:
        """(Zᵀ Z + theta1) W. It is linear, so the solver extrapolates it along with W."""
        if self.gram is None:
            result = self.features.mT @ (self.features @ w.astype(self.features.dtype))
        else:
            result = self.gram @ w
        return result + self.settings.theta1 * w

    def separation(self, w: Array) -> tuple[float, Array]:
        """The third term, and its gradient in the class means (cells, classes, classes)."""
        means = self.means @ w
        joined = means.swapaxes(0, 1).reshape(means.shape[1], -1)
        inner = joined @ joined.T
        distances = inner.diagonal() + inner.diagonal()[:, None] - 2 * inner
        np.fill_diagonal(distances, np.inf)
        inverse = 1 / np.maximum(distances, 1e-30)
        pull = inverse**2 - np.diag((inverse**2).sum(axis=1))
        return self.settings.delta * inverse.sum() / 2, 2 * self.settings.delta * pull @ means

    def value(self, w: Array) -> float:
        return float(np.vdot(w, self.product(w) - 2 * self.correlation) + self.separation(w)[0])

    def gradient(self, w: Array, product: Array, pull: Array) -> Array:
        return 2 * (product - self.correlation) + self.means.mT @ pull

    def ridge(self) -> Array:
        z = self.features.astype(float) if self.gram is None else None
        gram = self.gram if z is None else z @ z.mT
        assert gram is not None
        shift = max(self.settings.theta1, 1e-4 * np.einsum("cii", gram).max(), 1e-12)
        system = gram + shift * np.eye(gram.shape[1])
        if z is None:
            return np.linalg.solve(system, self.correlation)
        return z.mT @ np.linalg.solve(system, self._targets)


def select(
    X: NDArray[Any], rows: Indices, y: Indices, n_cells: int, settings: Selection
) -> Selected:
    """Solve on X[rows] and their labels `y`, with a working set of groups that grows as needed."""
    labels = np.unique(y, return_inverse=True)[1]
    one_hot = np.eye(labels.max() + 1)[labels]
    targets = one_hot - one_hot.mean(axis=0)
    data = _Cells(X, rows, n_cells, settings.scale_cells, targets)
    axis = 1 if settings.group_by == "bin" else 0
    weights, n_steps = np.zeros(data.correlation.shape), 0
    pressure = 2 * _group_norms(data.correlation, axis)
    strength = settings.theta2 * pressure.max()
    if pressure.max() == 0 or (settings.theta2 >= 1 and settings.delta == 0):
        return Selected(weights, 0)

    # The third term keeps the strongest group alive, whatever theta2 is.
    pressure[pressure.argmax()] = np.inf
    active = np.zeros(0, np.intp)
    while len(wanted := np.flatnonzero(pressure > strength * (1 + settings.tol))):
        room = max(_FIRST_GROUPS[settings.group_by], 2 * len(active)) if strength else len(wanted)
        strongest = wanted[np.argsort(-pressure[wanted], kind="stable")[:room]]
        first_round, active = len(active) == 0, np.union1d(active, strongest)
        part = np.s_[:, active] if axis else np.s_[active]
        smooth = Smooth(data.gather(active, axis), one_hot, settings)
        start = smooth.ridge() if first_round else weights[part]
        w, steps = _descend(smooth, start, strength, axis)
        weights[part], n_steps = w, n_steps + steps
        if len(active) == weights.shape[axis]:
            break

        # The gradient outside the working set is Zᵀ of this residual.
        pull = smooth.separation(w)[1]
        residual = np.repeat(-2 * targets[None], n_cells, axis=0)
        outputs = 2 * smooth.features @ w.astype(smooth.features.dtype)
        residual[np.s_[:] if axis else active] += outputs + one_hot / one_hot.sum(axis=0) @ pull
        pressure = _group_norms(data.correlate(residual), axis)
        pressure[active] = 0
    return Selected(weights / data.scales[:, None, None], n_steps)


class _Cells:
    """Z, made one cell at a time so that it is never held whole."""

    def __init__(
        self, X: NDArray[Any], rows: Indices, n_cells: int, scale: bool, targets: Array
    ) -> None:
        self._cells, self._rows = X.reshape(len(X), n_cells, -1), rows
        self._means = np.empty(self._cells.shape[1:], X.dtype)
        self.scales = np.ones(n_cells)
        self.correlation = np.zeros((*self._means.shape, targets.shape[1]))
        for i, cell in enumerate(self._each()):
            # Through the first row, so that a constant feature comes out as exactly zero.
            origin = cell[0].copy()
            cell -= origin
            shift = np.full(len(rows), 1 / len(rows), X.dtype) @ cell
            self._means[i] = origin + shift
            variance = np.vdot(cell, cell) / len(rows) - np.vdot(shift, shift)
            if scale and variance > 0:
                self.scales[i] = np.sqrt(variance)
            self.correlation[i] = (targets.T.astype(X.dtype) @ cell).T / self.scales[i]

    def _each(self) -> Iterator[NDArray[Any]]:
        return (self._cells[self._rows, i] for i in range(self._cells.shape[1]))

    def correlate(self, residual: Array) -> NDArray[Any]:
        centred = (residual - residual.mean(axis=1, keepdims=True)) / self.scales[:, None, None]
        pairs = zip(centred.mT.astype(self._means.dtype), self._each(), strict=True)
        return np.array([left @ cell for left, cell in pairs]).mT

    def gather(self, groups: Indices, axis: int) -> NDArray[Any]:
        cells = np.arange(len(self.scales)) if axis else groups
        bins = groups if axis else np.arange(self._means.shape[1])
        columns = (cells[:, None] * self._means.shape[1] + bins).ravel()
        flat = self._cells.reshape(len(self._cells), -1)
        features = np.array([flat[row].take(columns) for row in self._rows])
        features -= self._means.ravel()[columns]
        features = features.reshape(len(self._rows), len(cells), -1).swapaxes(0, 1)
        return np.divide(features, self.scales[cells, None, None].astype(flat.dtype), order="C")


def _group_norms(w: NDArray[Any], axis: int) -> Array:
    return np.sqrt(np.einsum("cbk,cbk->b" if axis else "cbk,cbk->c", w, w))


def _descend(smooth: Smooth, w: Array, strength: float, axis: int) -> tuple[Array, int]:
    """Accelerated proximal gradient, with a backtracking line search and adaptive restart."""
    settings = smooth.settings
    product = smooth.product(w)
    ahead, ahead_product = w, product
    curvature = 2 * np.vdot(w, product) / max(np.vdot(w, w), 1e-300) + 1e-12
    age = 0
    for step in range(1, settings.max_iter + 1):  # noqa: B007
        separation, pull = smooth.separation(ahead)
        gradient = smooth.gradient(ahead, ahead_product, pull)
        for _ in range(200):
            new = ahead - gradient / curvature
            keep = np.maximum(0, 1 - strength / curvature / (_group_norms(new, axis) + 1e-300))
            new *= keep[:, None] if axis else keep[:, None, None]
            move, new_product = new - ahead, smooth.product(new)
            length = np.vdot(move, move)
            # How far the function lies above its tangent, without subtracting large values.
            excess = np.vdot(move, new_product - ahead_product)
            if settings.delta:
                excess += (
                    smooth.separation(new)[0] - separation - np.vdot(pull, smooth.means @ move)
                )
            if excess <= curvature / 2 * length + 1e-13 * separation:
                break
            curvature *= 2
        change = new - w
        age = 0 if np.vdot(move, change) < 0 else age + 1
        momentum = max(0, (age - 1) / (age + 2))
        ahead, ahead_product = (
            new + momentum * change,
            new_product + momentum * (new_product - product),
        )
        w, product = new, new_product
        if length <= settings.tol**2 * np.vdot(w, w):
            break
        curvature *= 0.97
    return w, step

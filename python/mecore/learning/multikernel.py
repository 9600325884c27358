"""The multi-kernel SVM over any rows of a fixed set of clips, and the classifier that it leaves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore._checks import listed, number, positive
from mecore._core import Measure
from mecore._parallel import gather
from mecore.learning.kernels import Kernel, Matrix, pairwise
from mecore.learning.selection import Selection, select
from mecore.learning.svm import Ballot, Indices, Machine, train

PENALTIES = (0.1, 1.0, 10.0, 100.0)


@dataclass(frozen=True, eq=False)
class Term:
    """One kernel of the sum, and the columns of one feature table that it reads."""

    table: int
    kernel: Kernel
    columns: Indices | None = None  # None for all
    factors: NDArray[np.float32] | None = None

    def read(self, X: NDArray[Any]) -> NDArray[Any]:
        X = X if self.columns is None else X.take(self.columns, axis=1)
        return X if self.factors is None else X * self.factors


class Channel:
    """A table of features for all clips, and the kernels on its columns.

    Without selection a base matrix holds nothing learnt, so it is built once and sliced for each
    fold. With it, everything is fitted anew on each fold's training rows.
    """

    def __init__(
        self,
        X: NDArray[Any],
        terms: Sequence[Term],
        selection: Selection | None = None,
        n_cells: int = 1,
    ) -> None:
        self.terms, self.selection, self.n_cells = terms, selection, n_cells
        if selection:
            self._features = X if X.dtype.kind == "f" else X.astype(np.float32)
        else:
            self._bases = [_own_base(term, X) for term in terms]

    def bases(self, y: Indices, fit: Indices, test: Indices) -> Iterator[tuple[Term, Matrix]]:
        """Each term, with its base matrix of the `fit` and then the `test` rows against `fit`."""
        rows = np.concatenate([fit, test])
        if self.selection is None:
            for term, base in zip(self.terms, self._bases, strict=True):
                yield term, base[rows].take(fit, axis=1)
            return
        chosen = select(self._features, fit, y[fit], self.n_cells, self.selection)
        kept, factors = chosen.columns(self.selection.power)
        for term in self.terms:
            own = np.s_[:] if term.columns is None else np.isin(kept, term.columns)
            X = np.array([self._features[row].take(kept[own]) for row in rows]) * factors[own]
            yield (
                Term(term.table, term.kernel, kept[own], factors[own]),
                term.kernel.base(X, X)[:, : len(fit)],
            )


def _own_base(term: Term, X: NDArray[Any]) -> Matrix:
    X = term.read(X)
    return term.kernel.base(X, X)


@dataclass(frozen=True, eq=False)
class Classifier:
    """A trained SVM. A linear term keeps one weight vector for each pair of classes; any other
    keeps its support vectors, which `coefficients` weigh."""

    terms: tuple[Term, ...]
    vectors: tuple[NDArray[Any], ...]
    coefficients: Matrix
    ballot: Ballot

    def scores(self, tables: Sequence[NDArray[Any]]) -> Matrix:
        sums = np.zeros((len(tables[0]), len(self.ballot.rho)))
        for term, vectors in zip(self.terms, self.vectors, strict=True):
            X = term.read(tables[term.table])
            if term.kernel.kernel == "linear":
                sums += pairwise(X, vectors, Measure.dot)
            else:
                kernel = term.kernel(term.kernel.base(X, vectors))
                sums += pairwise(kernel, self.coefficients.T, Measure.dot)
        return self.ballot.scores(sums)


@dataclass(frozen=True, eq=False)
class Fit:
    """An SVM that still refers to its training rows."""

    terms: list[Term]
    weights: Sequence[float]
    machine: Machine
    rows: Indices
    test_scores: Matrix

    def classifier(self, tables: Sequence[NDArray[Any]]) -> Classifier:
        used = np.flatnonzero(self.machine.coefficients.any(axis=1))
        rows, coefficients = self.rows[used], self.machine.coefficients[used]
        terms, vectors = [], []
        for term, weight in zip(self.terms, self.weights, strict=True):
            factor, X = term.kernel.factor * weight, term.read(tables[term.table])
            if factor == 0:
                continue
            linear = term.kernel.kernel == "linear"
            terms.append(replace(term, kernel=replace(term.kernel, factor=factor)))
            vectors.append(_primal(X, rows, factor * coefficients) if linear else X[rows])
        return Classifier(tuple(terms), tuple(vectors), coefficients, self.machine.ballot)


def _primal(X: NDArray[Any], rows: Indices, coefficients: Matrix) -> NDArray[Any]:
    vectors = np.empty((coefficients.shape[1], X.shape[1]), np.result_type(X, np.float32))
    step = max(1, 2**20 // max(1, len(rows)))

    def fill(left: int) -> None:
        vectors[:, left : left + step] = coefficients.T @ X[rows, left : left + step]

    gather(fill, range(0, X.shape[1], step), local=True)
    return vectors


@dataclass(frozen=True, eq=False)
class Learner:
    """Channels, with the kernel weights and values of C to choose from."""

    channels: Sequence[Channel]
    n_classes: int
    penalties: Sequence[Any] | None = None
    weights: Sequence[Any] | None = None
    class_weight: Any = None  # None, "balanced", or one factor for each class
    scale: bool = True

    def options(self) -> list[dict[str, Any]]:
        grid = product(self._weights(), self._penalties())
        return [{"weights": weights, "C": penalty} for weights, penalty in grid]

    def default(self) -> dict[str, Any]:
        """What serves where there are no inner folds."""
        return {"weights": self._weights()[0], "C": self._penalties()[0] if self.penalties else 1.0}

    def try_all(self, y: Indices, fit: Indices, test: Indices) -> list[Matrix]:
        """The scores of the test rows, for each of `options`."""
        kernels = self._kernels(y, fit, test)
        scores = []
        for weights in self._weights():
            machines, against = self._train(kernels, weights, self._penalties(), y[fit])
            scores += [machine.scores(against) for machine in machines]
        return scores

    def fit(self, option: Mapping[str, Any], y: Indices, fit: Indices, test: Indices) -> Fit:
        kernels = self._kernels(y, fit, test)
        (machine,), against = self._train(kernels, option["weights"], [option["C"]], y[fit])
        terms = [term for term, _ in kernels]
        return Fit(terms, option["weights"], machine, fit, machine.scores(against))

    def _kernels(self, y: Indices, fit: Indices, test: Indices) -> list[tuple[Term, Matrix]]:
        kernels = []
        for channel in self.channels:
            for term, base in channel.bases(y, fit, test):
                kernel = term.kernel.fitted(base[: len(fit)], self.scale)
                kernels.append((replace(term, kernel=kernel), kernel(base)))
        return kernels

    def _train(
        self,
        kernels: list[tuple[Term, Matrix]],
        weights: Sequence[float],
        penalties: Sequence[float],
        y: Indices,
    ) -> tuple[Iterator[Machine], Matrix]:
        total: Any = sum(w * matrix for w, (_, matrix) in zip(weights, kernels, strict=True))
        if isinstance(self.class_weight, str):
            counts = np.bincount(y, minlength=self.n_classes)
            factors = len(y) / np.count_nonzero(counts) / np.maximum(counts, 1)
        else:
            factors = np.ones(self.n_classes) if self.class_weight is None else self.class_weight
        return train(total[: len(y)], y, factors, penalties), total[len(y) :]

    def _penalties(self) -> list[float]:
        return sorted(positive("C", value) for value in self.penalties or PENALTIES)

    def _weights(self) -> list[tuple[float, ...]]:
        count = sum(len(channel.terms) for channel in self.channels)
        checked = []
        for weights in self.weights or _weight_grid(count):
            values = tuple(number("weights", weight) for weight in listed(weights))
            if len(values) != count or not any(values):
                raise ValueError(f"weights needs {count} values, not all 0, and is {weights!r}")
            checked.append(values)
        return checked


def class_factors(class_weight: Any, classes: NDArray[Any]) -> Any:
    """`class_weight` in the form that a `Learner` takes."""
    if class_weight is None or class_weight == "balanced":
        return class_weight
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    names = classes.tolist()
    if set(class_weight) - set(names) and set(names) - set(class_weight):
        raise ValueError(f"class_weight names {list(class_weight)}, but the classes are {names}")
    return np.array([positive("class_weight", class_weight.get(name, 1)) for name in names])


def _weight_grid(count: int) -> list[tuple[float, ...]]:
    """Equal weights, each kernel with three quarters, and each alone."""
    if count == 1:
        return [(1.0,)]
    alone = np.eye(count)
    leading = 0.75 * alone + 0.25 * (1 - alone) / (count - 1)
    return [tuple(row) for row in np.vstack([np.full(count, 1 / count), leading, alone]).tolist()]

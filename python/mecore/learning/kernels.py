"""SVM kernels. Each is a function of a base matrix, which holds nothing learnt."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore import _core
from mecore._checks import number, one_of, positive, whole
from mecore._core import Measure

Matrix = NDArray[np.float64]

MEASURES = {
    "linear": Measure.dot,
    "rbf": Measure.squared_distance,
    "poly": Measure.dot,
    "chi2": Measure.chi_squared,
    "intersection": Measure.intersection,
}
_ALIASES = {"polynomial": "poly", "chi-squared": "chi2", "chi_squared": "chi2"}
# Products in one call to the core, which Ctrl-C cannot interrupt.
_WORK_AT_ONCE = 2**33


@dataclass(frozen=True)
class Kernel:
    """linear: x·y; poly: (gamma x·y + coef0)^degree; rbf and chi2: exp(-gamma distance)."""

    kernel: str = "linear"
    gamma: float | None = None
    degree: int = 3
    coef0: float = 1.0
    factor: float = 1.0

    def __post_init__(self) -> None:
        name = str(self.kernel).lower()
        checked = {
            "kernel": one_of("kernel", _ALIASES.get(name, name), MEASURES),
            "gamma": None if self.gamma is None else positive("gamma", self.gamma),
            "degree": whole("degree", self.degree, 1, 20),
            "coef0": number("coef0", self.coef0),
        }
        for key, value in checked.items():
            object.__setattr__(self, key, value)

    def base(self, a: NDArray[Any], b: NDArray[Any]) -> Matrix:
        if self.kernel in ("chi2", "intersection") and min(a.min(initial=0), b.min(initial=0)) < 0:
            raise ValueError(f"Negative values in data: the {self.kernel} kernel needs histograms")
        if self.kernel == "chi2" and max(a.max(initial=0), b.max(initial=0)) > 1e9:
            raise ValueError("the chi2 kernel takes values up to 1e9; normalise the histograms")
        return pairwise(a, b, MEASURES[self.kernel])

    def fitted(self, base: Matrix, scale: bool) -> "Kernel":
        """Fill in gamma from the training clips and, with `scale`, give them a variance of 1."""
        kernel = self
        if self.gamma is None and self.kernel in ("poly", "rbf", "chi2"):
            typical = base.diagonal().mean() if self.kernel == "poly" else base.mean()
            kernel = replace(self, gamma=1 / typical if typical > 0 else 1.0)
        if not scale:
            return kernel
        matrix = kernel(base)
        length = matrix.diagonal().mean()
        variance = length - matrix.mean()
        return replace(kernel, factor=float(1 / variance) if variance > 1e-9 * length else 0.0)

    def __call__(self, base: Matrix) -> Matrix:
        gamma = self.gamma or 1.0
        if self.kernel == "poly":
            base = (gamma * base + self.coef0) ** self.degree
        elif self.kernel in ("rbf", "chi2"):
            base = np.exp(-gamma * base)
        return base if self.factor == 1 else self.factor * base


def pairwise(a: NDArray[Any], b: NDArray[Any], measure: Measure) -> Matrix:
    """The measure between each row of `a` and each row of `b`."""
    symmetric, dtype = a is b, np.result_type(a, b)
    if dtype != np.uint16 or measure != Measure.dot:
        dtype = np.result_type(dtype, np.float32)
    step = max(128, int((_WORK_AT_ONCE / max(1, a.shape[1])) ** 0.5) // 128 * 128)
    out = np.empty((len(a), len(b)))
    for top in range(0, len(a), step):
        rows = np.ascontiguousarray(a[top : top + step], dtype)
        for left in range(top if symmetric else 0, len(b), step):
            same = symmetric and left == top
            columns = rows if same else np.ascontiguousarray(b[left : left + step], dtype)
            block = _core.pairwise(rows, columns, measure, 0)
            out[top : top + step, left : left + step] = block
            if symmetric:
                out[left : left + step, top : top + step] = block.T
    return out

"""Taking each person's own mean away from their features. No label is used for it."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mecore._core import Measure
from mecore.descriptors.registry import Layout
from mecore.learning.arrays import AnyMatrix, Matrix
from mecore.learning.folds import rows_by_person
from mecore.learning.kernels import Kernel
from mecore.learning.tables import Encoder, FeatureTable


def less_own_mean(values: NDArray[Any], subjects: NDArray[Any]) -> NDArray[Any]:
    """Each row less the mean of its person's rows."""
    result = values.astype(np.result_type(values, np.float32))
    for rows in rows_by_person(subjects):
        result[rows] -= result[rows].mean(axis=0)
    return result


class PersonCentredTable(FeatureTable):
    """A table that learners see less each person's mean.

    A network's counts would double in size as floats, so they are centred only piece by piece,
    and a linear kernel is centred as a matrix.
    """

    def __init__(
        self,
        name: str,
        values: AnyMatrix,
        layout: Layout,
        subjects: NDArray[Any],
        encoder: Encoder | None = None,
    ) -> None:
        super().__init__(name, values, layout, encoder)
        self._subjects = subjects

    @cached_property
    def features(self) -> NDArray[Any]:
        return less_own_mean(np.asarray(self.values), self._subjects)

    def encoded(self, values: AnyMatrix, encoder: Encoder) -> FeatureTable:
        return PersonCentredTable(self.name, values, self.layout, self._subjects, encoder)

    def take(self, rows: Any, columns: Any = np.s_[:]) -> NDArray[Any]:
        return less_own_mean(self.values[:, columns], self._subjects)[rows]

    def _whole_base(self, kernel: Kernel, part: str) -> Matrix:
        if kernel.measure == Measure.dot:
            plain = FeatureTable(self.name, self.values, self.layout)._whole_base(kernel, part)
            return less_own_mean(less_own_mean(plain, self._subjects).T, self._subjects)
        return super()._whole_base(kernel, part)

"""Joint sparse selection as a stage of a method."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mecore._checks import flag
from mecore._parts import State
from mecore.descriptors.registry import Layout
from mecore.learning.arrays import Indices, Matrix, submatrix
from mecore.learning.kernels import Kernel
from mecore.learning.selection import Selection, select_for
from mecore.learning.tables import Encoder, FeatureTable
from mecore.learning.targets import Target
from mecore.learning.transforms import Transform


@dataclass(frozen=True)
class Selector(Transform, kind="transform/joint-sparse-selection"):
    """Keeps the bins that predict the label, if `select` is on."""

    select: bool = False
    selection: Selection = field(default_factory=Selection)

    def __post_init__(self) -> None:
        self._normalize({"select": flag("select", self.select)})

    def state(self) -> State:
        return {"select": self.select, **asdict(self.selection)}

    @classmethod
    def restore(cls, state: State, version: int) -> Self:
        return cls().with_settings(state)

    def idle_settings(self) -> dict[str, str]:
        return {} if self.select else dict.fromkeys(asdict(self.selection), "select")

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        own = {name: settings[name] for name in asdict(self.selection) if name in settings}
        is_on = settings.get("select", self.select)
        return replace(self, select=is_on, selection=replace(self.selection, **own))

    def passes_table_on(self) -> bool:
        return not self.select

    def with_labels(self, table: FeatureTable, target: Target, rows: Indices) -> FeatureTable:
        if not self.select:
            return table
        n_cells = table.layout.n_cells
        selected = select_for(
            table.features, rows, target.memberships(rows), n_cells, self.selection
        )
        columns, factors = selected.columns(self.selection.power)
        return _SelectedTable(table, SelectedColumns(columns, factors, table.width))


@dataclass(frozen=True, eq=False)
class SelectedColumns(Encoder, kind="encoder/selected-columns"):
    """The features that survived the selection, each with its factor."""

    columns: Indices
    factors: NDArray[np.float32]
    width: int  # of a row before the selection

    def encode(self, features: NDArray[Any]) -> NDArray[Any]:
        return features.take(self.columns, axis=1) * self.factors

    def by_cell(self, values: NDArray[Any], layout: Layout) -> NDArray[Any]:
        return super().by_cell(np.bincount(self.columns, values, self.width), layout)


class _SelectedTable(FeatureTable):
    """Serves one fit, so it computes only the rows that are asked for, and keeps nothing."""

    def __init__(self, source: FeatureTable, selected: SelectedColumns) -> None:
        values = np.ascontiguousarray(source.features)
        super().__init__(source.name, values, source.layout, selected)
        self._selected = selected

    @property
    def width(self) -> int:
        return len(self._selected.columns)

    def take(self, rows: Any, columns: Any = np.s_[:]) -> NDArray[Any]:
        kept, factors = self._selected.columns[columns], self._selected.factors[columns]
        return submatrix(self.features, rows, kept, factors)

    def columns(self, part: str) -> Indices | None:
        before = super().columns(part)
        if before is None:
            return None
        return np.flatnonzero(np.isin(self._selected.columns, before))

    def base(self, kernel: Kernel, part: str, train: Indices, test: Indices) -> Matrix:
        columns = self.columns(part)
        rows = np.concatenate([train, test])
        features = self.take(rows) if columns is None else self.take(rows, columns)
        return kernel.base(features, features)[:, : len(train)]

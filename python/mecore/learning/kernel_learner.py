"""What the learners on kernels share: a kernel for each view, or for each part of one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from mecore._checks import flag, listed, number, positive
from mecore.descriptors.registry import Layout
from mecore.learning.arrays import Indices, Matrix
from mecore.learning.kernels import Kernel, ScaledKernel
from mecore.learning.learner import Learner, Option, Tables
from mecore.learning.tables import ALL_BINS, FeatureTable


class KernelMatrix(NamedTuple):
    """One kernel, fitted to a fold's training rows."""

    view: int
    part: str
    kernel: ScaledKernel
    values: Matrix  # the training and then the test rows, against the training rows


@dataclass(frozen=True)
class KernelLearner(Learner):
    """A view that `kernels` does not name has a linear one. Weights of None are learnt."""

    C: float | None = None
    weights: Any = None
    class_weight: Any = None
    scale: bool = True
    kernels: Mapping[str, Kernel] = field(default_factory=dict)

    cheap_settings = ("C", "weights")  # they are tried on kernel matrices that are built once

    def __post_init__(self) -> None:
        self._normalize({"scale": flag("scale", self.scale)})
        is_named = self.class_weight is None or self.class_weight == "balanced"
        if not is_named and not isinstance(self.class_weight, Mapping):
            raise ValueError(
                f"class_weight must be None, 'balanced' or a dict, not {self.class_weight!r}"
            )

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().settings().items() if name != "kernels"}

    def view_settings(self, view: str, layout: Layout) -> dict[str, Any]:
        idle = self.idle_view_settings(view, layout)
        settings = self._kernel(view).state()
        return {name: value for name, value in settings.items() if name not in idle}

    def idle_view_settings(self, view: str, layout: Layout) -> dict[str, str]:
        idle = self._kernel(view).idle_settings()
        if not layout.parts:
            idle["multi_kernel"] = "a descriptor of several parts, such as elcbp"
        return idle

    def with_view_settings(self, view: str, settings: Mapping[str, Any]) -> Self:
        kernel = self._kernel(view).with_settings(settings)
        return replace(self, kernels={**self.kernels, view: kernel})

    def prepare(self, table: FeatureTable) -> None:
        for part in self._parts(table.name, table.layout):
            table.prepare(self._kernel(table.name), part)

    def described(self, option: Option, layouts: Mapping[str, Layout]) -> dict[str, Any]:
        weights = zip(self.kernel_names(layouts), option["weights"], strict=True)
        return {**option, "weights": dict(weights)}

    def kernel_names(self, layouts: Mapping[str, Layout]) -> list[str]:
        """In the order of the weights."""
        return [
            f"{view} {part}".strip()
            for view, layout in layouts.items()
            for part in self._parts(view, layout)
        ]

    def kernel_parts(self, tables: Tables) -> list[tuple[int, str]]:
        """The view and the part of each kernel, in the order of the weights."""
        return [
            (view, part)
            for view, table in enumerate(tables)
            for part in self._parts(table.name, table.layout)
        ]

    def kernel_matrix(
        self, tables: Tables, view: int, part: str, train: Indices, test: Indices
    ) -> KernelMatrix:
        """One kernel, with gamma and its scale taken from the `train` rows."""
        kernel = self._kernel(tables[view].name)
        base = tables[view].base(kernel, part, train, test)
        fitted = kernel.fitted(base[: len(train)], self.scale)
        return KernelMatrix(view, part, fitted, fitted.of_base(base))

    def kernel_matrices(
        self, tables: Tables, train: Indices, test: Indices
    ) -> Iterator[KernelMatrix]:
        """Each `kernel_matrix` in turn."""
        for view, part in self.kernel_parts(tables):
            yield self.kernel_matrix(tables, view, part, train, test)

    def penalties(self, tuned: Mapping[str, list[Any]], usual: Sequence[float]) -> list[float]:
        """The values of C to try, rising."""
        untuned = usual if self.C is None else [self.C]
        return sorted(positive("C", each) for each in tuned.get("C", untuned))

    def _kernel(self, view: str) -> Kernel:
        return self.kernels.get(view) or Kernel()

    def _parts(self, view: str, layout: Layout) -> list[str]:
        """The parts of a view that have a kernel each."""
        is_split = self._kernel(view).multi_kernel and len(layout.parts) > 1
        return list(layout.parts) if is_split else [ALL_BINS]


def checked_weights(weights: Any, n_kernels: int) -> tuple[float, ...]:
    """A user's weights, once they are known to suit so many kernels."""
    values = tuple(number("weights", weight) for weight in listed(weights))
    if len(values) != n_kernels or not any(values):
        raise ValueError(f"weights needs {n_kernels} values, not all 0, and is {weights!r}")
    return values

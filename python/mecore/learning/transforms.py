"""The learnt stage between a view's features and the learner."""

from dataclasses import dataclass

from mecore._parts import Settable
from mecore.learning.arrays import Indices
from mecore.learning.tables import FeatureTable
from mecore.learning.targets import Target


@dataclass(frozen=True)
class Transform(Settable, kind="transform/none"):
    """Learns an `Encoder` from training rows, and gives the encoded table. This one does nothing.

    What sees no labels is learnt once for all training clips, in `without_labels`. What sees them
    is learnt again in every inner fold, in `with_labels`.
    """

    # Whether the features mean nothing until the transform is learnt, and are large afterwards.
    is_network = False

    def check(self, shape: tuple[int, ...]) -> None:
        """Raise if the settings cannot suit prepared clips of this shape."""

    def most_bytes(self, shape: tuple[int, ...]) -> int:
        """What a fold may come to hold for a table of this shape, if that is much more than it."""
        return 0

    def passes_table_on(self) -> bool:
        """Whether every fold's learner gets the very table that came in."""
        return True

    def without_labels(self, table: FeatureTable, rows: Indices) -> FeatureTable:
        """The table after what is learnt from the features of `rows`."""
        return table

    def with_labels(self, table: FeatureTable, target: Target, rows: Indices) -> FeatureTable:
        """The table after what is learnt from the features and labels of `rows`."""
        return table

"""One way to see a clip."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from mecore._parts import Settable
from mecore.learning.transforms import Transform
from mecore.pipeline.describers import Describer
from mecore.preparation.recipe import Preparation

_USUAL_LENGTH = 80  # frames; stands for clips that keep their own length, in `check`


@dataclass(frozen=True)
class View(Settable, kind="view"):
    """A clip is prepared, then described, and a learnt transform may follow.

    Where a descriptor's keyword has the name of another setting, the name means the keyword.
    """

    preparation: Preparation = field(default_factory=Preparation)
    describer: Describer = field(default_factory=Describer)
    transform: Transform = field(default_factory=Transform)

    def settings(self) -> dict[str, Any]:
        return self.preparation.settings() | self.transform.settings() | self.describer.settings()

    def idle_settings(self) -> dict[str, str]:
        idle = self.preparation.idle_settings() | self.transform.idle_settings()
        return idle | self.describer.idle_settings()

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        describer = self.describer.with_settings(settings)
        taken = describer.settings()
        others = {name: value for name, value in settings.items() if name not in taken}
        return replace(
            self,
            preparation=self.preparation.with_settings(others),
            describer=describer,
            transform=self.transform.with_settings(others),
        )

    def check(self) -> None:
        """Find impossible settings before any clip is read, where the prepared size is known."""
        self.preparation.check_size()
        size, n_frames = self.preparation.size, self.preparation.n_frames
        if size is not None:
            shape = (n_frames or _USUAL_LENGTH, *size)
            self.describer.check(shape)
            self.transform.check(shape)

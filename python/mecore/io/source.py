"""What every kind of source gives: numbered, timed frames, and a list of those that were lost."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from mecore.io.clip import Clip
from mecore.io.grey import Frames


class Frame:
    """One frame of a source.

    Attributes
    ----------
    number : int
        That in the file's name, or counted from 1 in a video or an array.
    seconds : float or None
        Since the start of the source, not of the clip. None where the rate is unknown.
    follows_damage : bool
        Whether frames were passed over just before it.
    """

    def __init__(self, number: int, seconds: float | None, convert: Callable[[], Frames]) -> None:
        self.number = number
        self.seconds = seconds
        self.follows_damage = False
        self._convert = convert
        self._grey: Frames | None = None

    @property
    def grey(self) -> Frames:
        """The picture as uint8 (rows, columns). It is made when first asked for, however late."""
        if self._grey is None:
            self._grey = self._convert()
            del self._convert  # which may hold a decoded picture
        return self._grey


@dataclass(frozen=True)
class Damage:
    """A run of frames of a video that cannot be trusted.

    Attributes
    ----------
    first, last : int
        Frame numbers, inclusive.
    start, end : float
        In seconds; in frames where the rate is unknown.
    is_missing_end : bool
        The file stops here. `last` and `end` then come from its header, if that tells.
    """

    first: int
    last: int
    start: float
    end: float
    is_missing_end: bool = False

    def touches(self, clip: Clip) -> bool:
        """Whether the clip needs any of these frames."""
        if clip.offset is not None and clip.offset < self.first:
            return False
        return self.is_missing_end or (clip.onset or 0) <= self.last

    def __str__(self) -> str:
        if self.is_missing_end:
            return f"the video is cut short or damaged from frame {self.first} on"
        if self.first == self.last:
            return f"the video is damaged at frame {self.first}"
        return f"the video is damaged from frame {self.first} to {self.last}"


class FrameSource(ABC):
    """An open clip. Iterating gives its frames in order, once.

    Attributes
    ----------
    fps : float or None
        The clip's stated rate, or else a video's own.
    damage : list of Damage
        What the iteration has passed over so far, within the clip.
    """

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self.fps = clip.fps
        self.damage: list[Damage] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def close(self) -> None:  # noqa: B027 (most sources hold nothing open)
        """Release what the source holds open."""

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]:
        """The clip's frames, less the damaged ones."""

    @abstractmethod
    def times(self) -> Iterator[tuple[int, float]]:
        """In place of iterating: (number, seconds) for the whole source, without any pictures."""


def check_span(clip: Clip, first: int, last: int) -> None:
    """Raise unless the clip's onset and offset lie within these frame numbers."""
    for name, number in (("onset", clip.onset), ("offset", clip.offset)):
        if number is not None and not first <= number <= last:
            raise ValueError(f"the {name} is frame {number}, but the frames run {first} to {last}")

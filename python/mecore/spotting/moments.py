"""From the frames of a recording to moments: the frames that are measured, with their faces."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from mecore._checks import one_of
from mecore._parallel import single_threaded_libraries
from mecore.faces.box_tracker import BoxTracker
from mecore.faces.boxes import Box
from mecore.faces.detectors import DETECTORS
from mecore.faces.following import Sighting
from mecore.faces.sampling import sampling_step
from mecore.faces.tracker import EVERYBODY, FaceTracker, TrackedFrame
from mecore.io.clip import Clip
from mecore.io.errors import INPUT_ERRORS, named
from mecore.io.frames import Frame, FrameSource, open_frames

# Between two searches for newcomers. Where one person is followed, they only matter as bystanders.
_SEARCH_SECONDS_FOR_ALL = 1.0
_SEARCH_SECONDS_FOR_ONE = 2.0
_FRAMES_AT_ONCE = 4


@dataclass(eq=False)
class Moment:
    """A frame that is measured.

    Attributes
    ----------
    frame : Frame
    skipped : list of Frame
        Those since the moment before, in a fast recording.
    follows_damage : bool
    faces : dict
        The followed faces that it shows, by person number.
    """

    frame: Frame
    skipped: list[Frame]
    follows_damage: bool
    faces: dict[int, Sighting] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        """Of the frame."""
        return self.frame.seconds or 0.0


class MomentTracker:
    """Takes every frame, and gives back moments once their faces are known."""

    def __init__(
        self, fps: float, face: int | str | None, detector: str, face_box: Any = None
    ) -> None:
        self._step = sampling_step(fps)
        self.rate = fps / self._step
        wanted = face if face == EVERYBODY else Clip((), face=face).face or "largest"
        box = Clip((), face_box=face_box).face_box
        place = Box(*box) if box else None
        if one_of("detector", detector, DETECTORS) == "mesh":
            pause_seconds = (
                _SEARCH_SECONDS_FOR_ALL if face == EVERYBODY else _SEARCH_SECONDS_FOR_ONE
            )
            self._tracker = FaceTracker(
                wanted, place, search_pause=round(pause_seconds * self.rate)
            )
        elif wanted == "largest" and not place:
            self._tracker = BoxTracker(detector)
        else:
            raise ValueError("the cascade and dlib cannot choose a person; use detector='mesh'")
        self._wanted = place or wanted
        self._n_frames = 0
        self._skipped: list[Frame] = []
        self._has_passed_damage = False
        self._waiting: deque[Moment] = deque()

    @property
    def n_people(self) -> int:
        """How many have been seen so far."""
        return self._tracker.n_people

    def push(self, frame: Frame, follows_damage: bool = False) -> list[Moment]:
        """Take the next frame. Returns the moments that are now final."""
        self._has_passed_damage |= follows_damage
        is_skipped = self._n_frames % self._step > 0
        self._n_frames += 1
        if is_skipped:
            self._skipped.append(frame)
            return []
        self._waiting.append(Moment(frame, self._skipped, self._has_passed_damage))
        self._skipped = []
        self._has_passed_damage = False
        return [self._completed(tracked) for tracked in self._tracker.push(frame.grey)]

    def close(self) -> list[Moment]:
        """The remaining moments."""
        return [self._completed(tracked) for tracked in self._tracker.close()]

    def check_found(self) -> None:
        """Raise unless the face that was asked for has been seen."""
        if self.n_people == 0:
            raise ValueError("no face was found")
        if isinstance(self._wanted, int) and self._wanted > self.n_people:
            raise ValueError(f"face {self._wanted} was asked for, but only {self.n_people} found")

    def _completed(self, tracked: TrackedFrame) -> Moment:
        moment = self._waiting.popleft()
        moment.faces = tracked.faces
        return moment


class Recording:
    """An open source whose rate is known. Iterating gives (frame, whether it follows damage)."""

    def __init__(self, source: FrameSource) -> None:
        if not source.fps:
            raise ValueError("the frame rate is unknown; give fps")
        self.fps = source.fps
        self.damage = source.damage
        self._frames = self._marked(source)
        self._decoder = ThreadPoolExecutor(1)

    def __iter__(self) -> Iterator[tuple[Frame, bool]]:
        """A few frames are decoded in another thread while the last few are measured."""
        coming = self._decoder.submit(list, islice(self._frames, _FRAMES_AT_ONCE))
        while batch := coming.result():
            coming = self._decoder.submit(list, islice(self._frames, _FRAMES_AT_ONCE))
            yield from batch

    def close(self) -> None:
        """Wait until nothing reads the source."""
        self._decoder.shutdown()

    def _marked(self, source: FrameSource) -> Iterator[tuple[Frame, bool]]:
        n_damages = 0
        is_each_measured = sampling_step(self.fps) == 1
        for frame in source:
            if is_each_measured:
                _ = frame.grey  # made in this thread, which has less to do
            yield frame, len(self.damage) > n_damages
            n_damages = len(self.damage)


@contextmanager
def open_recording(clip: Clip) -> Iterator[Recording]:
    """Open a clip for spotting. Errors within the block get its name."""
    try:
        with (
            open_frames(clip) as source,
            closing(Recording(source)) as recording,
            single_threaded_libraries(),
        ):
            yield recording
    except INPUT_ERRORS as error:
        raise named(error, clip) from None

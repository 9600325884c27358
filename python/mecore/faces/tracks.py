"""One person's face through a whole clip."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mecore.faces.boxes import Box
from mecore.faces.following import Sighting
from mecore.faces.landmarks import N_POINTS, head_poses
from mecore.faces.placements import Placement, moved_each
from mecore.faces.sampling import Moment, Sampler, in_between
from mecore.faces.tracker import FaceTracker
from mecore.io.clip import Clip, ValueRange
from mecore.io.depth import settle_depth
from mecore.io.errors import named
from mecore.io.frames import Frame
from mecore.io.grey import Frames
from mecore.io.reading import Reader, stream

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class FaceTrack:
    """One face in every frame of a video, as `track_face` gives it.

    Values are NaN in frames where the face is absent.

    Attributes
    ----------
    landmarks : float32 (frames, 468, 2)
        (x, y) in the video's pixels.
    head_pose : float32 (frames, 6)
        Pitch, yaw and roll in degrees, which grow as the face turns down, to the picture's right
        and clockwise. Then the head's x, y and size in pixels.
    n_people : int
        How many people were seen in the video.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> track = mecore.track_face([astronaut(), 0 * astronaut()])
    >>> track.present.tolist(), track.n_people
    ([True, False], 1)
    """

    landmarks: NDArray[np.float32]
    head_pose: NDArray[np.float32]
    n_people: int

    @property
    def present(self) -> NDArray[np.bool_]:
        """For each frame, whether it shows the face."""
        return ~np.isnan(self.head_pose[:, 0])


def track_face(
    video: Any, *, face: int | str | None = None, value_range: ValueRange | None = None
) -> FaceTrack:
    """Follow one person's face through a video.

    The mesh is fitted on key frames, which come sooner the more the face changes. Between them its
    points move with the head.

    Parameters
    ----------
    video : array, list of frames, path or Clip
    face : int, "left", "right" or "largest", optional
        Who is meant, among those in the first frame that shows anybody. Numbers count from 1, from
        left to right, and go on with people who come later. The default is the largest.
    value_range : (low, high), optional
        The values of black and white, where the data does not show them.

    Returns
    -------
    FaceTrack
        Its `landmarks` are (frames, 468, 2), and NaN where the face is absent.

    References
    ----------
    Kartynnik, Ablavatski, Grishchenko and Grundmann (2019). Real-time facial surface geometry from
    monocular video on mobile GPUs. arXiv:1907.06724.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> mecore.track_face([astronaut()] * 3).landmarks.shape
    (3, 468, 2)
    """
    return read_one(video, _TrackReader, face, value_range)


def read_one(
    video: Any,
    make_reader: Callable[[Clip], Reader[R]],
    face: int | str | None = None,
    value_range: ValueRange | None = None,
) -> R:
    """What a reader makes of one video. `face` and `value_range` replace those of a `Clip`."""
    clip = Clip.of(video)
    if face is not None:
        clip = replace(clip, face=face, face_box=None)
    if value_range is not None:
        clip = replace(clip, value_range=value_range)
    ((_, result),) = stream(settle_depth([clip]), make_reader)
    if isinstance(result, Exception):
        raise named(result, clip)
    return result


class FollowedFrame(Frame):
    """A frame in which the person has been followed already."""

    def __init__(
        self, number: int, seconds: float | None, convert: Callable[[], Frames], sighting: Sighting
    ) -> None:
        super().__init__(number, seconds, convert)
        self.sighting = sighting


class PersonReader(Reader[R]):
    """Follows the person whom the clip names, and passes each frame that shows them to `see`.

    Attributes
    ----------
    seen : list of int
        The positions of the frames that showed the face.
    shapes, placements : list of arrays
        Those of the sightings in these frames.
    """

    def __init__(self, clip: Clip) -> None:
        super().__init__(clip)
        place = Box(*clip.face_box) if clip.face_box else None
        self.tracker = FaceTracker(clip.face or "largest", place)
        self.seen: list[int] = []
        self.shapes: list[NDArray[np.float32]] = []
        self.placements: list[Placement] = []
        self._last_sighting: Sighting | None = None
        self._sampler = Sampler(self.tracker, clip.fps)

    def see(self, frame: Frames, sighting: Sighting) -> None:
        """Use the next frame that shows the face."""

    def result(self, fps: float | None) -> R:
        """The result, once every sighting has come."""
        raise NotImplementedError

    def take(self, frame: Frame) -> None:
        if isinstance(frame, FollowedFrame):
            self._note(len(self.numbers) - 1, frame, frame.sighting)
        else:
            self._pass_on(self._sampler.push(frame))

    def finish(self, fps: float | None) -> R:
        self._pass_on(self._sampler.catch_up() + self._sampler.close())
        n_people = self.tracker.n_people
        face = self.clip.face
        if isinstance(face, int) and 0 < n_people < face and not self.clip.face_box:
            raise ValueError(f"face {face} was asked for, but only {n_people} found")
        return self.result(fps)

    def _pass_on(self, moments: list[Moment]) -> None:
        for moment in moments:
            for sighting in moment.faces.values():
                self._note_skipped(moment, sighting)
                self._note(moment.position, moment.frame, sighting)

    def _note_skipped(self, moment: Moment, later: Sighting) -> None:
        """Its skipped frames show the face if the frames on both sides do."""
        first_position = moment.position - len(moment.skipped)
        if self._last_sighting is None or self.seen[-1] != first_position - 1:
            return
        sightings = in_between(self._last_sighting, later, len(moment.skipped))
        for offset, (frame, sighting) in enumerate(zip(moment.skipped, sightings, strict=True)):
            self._note(first_position + offset, frame, sighting)

    def _note(self, position: int, frame: Frame, sighting: Sighting) -> None:
        self.seen.append(position)
        self.shapes.append(sighting.shape)
        self.placements.append(sighting.placement)
        self._last_sighting = sighting
        self.see(frame.grey, sighting)


class _TrackReader(PersonReader[FaceTrack]):
    def result(self, fps: float | None) -> FaceTrack:
        landmarks = np.full((len(self.numbers), N_POINTS, 2), np.nan, np.float32)
        poses = np.full((len(self.numbers), 6), np.nan, np.float32)
        if self.seen:
            shapes = np.array(self.shapes)
            placements = np.array(self.placements)
            landmarks[self.seen] = moved_each(shapes, placements)
            poses[self.seen] = head_poses(shapes, placements)
        return FaceTrack(landmarks, poses, self.tracker.n_people)

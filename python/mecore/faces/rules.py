"""The rules by which a clip's frames become footage. Each is a part that a model file stores."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mecore._parts import Part
from mecore.faces.aligning import AligningReader
from mecore.faces.boxes import Box
from mecore.faces.cuts import Cut
from mecore.faces.detectors import FRAMING, find_face
from mecore.faces.key_frames import Cuts, KeyFrameReader
from mecore.faces.one_box import BoxReader
from mecore.io.clip import Clip
from mecore.io.grey import Frames
from mecore.io.reading import Reader
from mecore.io.resizing import resize_frame

# Correlations of a frame's thumbnail with the look of cropped faces.
ALIKE = 0.5  # enough, where no face is detected
_SURELY_ALIKE = 0.8  # enough to skip the detector
_MOST_AREA_OF_A_CROP = 1.7  # in areas of the box that would be cut from it
_THUMBNAIL_SHAPE = (12, 12)


class Cropping(Part):
    """A rule that says which part of the frames a dataset or a model looks at."""

    shows_face = True  # whether the footage is known to be a face

    def reader(
        self, clip: Clip, cuts: Collection[Cut], tracks: Collection[str] = ()
    ) -> Reader[Cuts]:
        """A reader that turns the clip's frames into footage for each cut.

        The footage holds those of its `TRACKS` that are named, if the rule follows a face.
        """
        make_reader = partial(self._reader_of_all_frames, tracks=tracks)
        if any(cut.key_frames for cut in cuts):
            return KeyFrameReader(clip, cuts, make_reader)
        return make_reader(clip, cuts)

    def _reader_of_all_frames(
        self, clip: Clip, cuts: Collection[Cut], tracks: Collection[str]
    ) -> Reader[Cuts]:
        raise NotImplementedError

    def overridden(self, crop: str) -> "Cropping":
        """A model's rule when the user asks for `crop` on new video; "auto" keeps it."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class AlignedFace(Cropping, kind="crop/aligned-face"):
    """Follows one person with the mesh, and puts their eyes and mouth where everybody's are."""

    def _reader_of_all_frames(
        self, clip: Clip, cuts: Collection[Cut], tracks: Collection[str]
    ) -> Reader[Cuts]:
        return AligningReader(clip, cuts, tracks)

    def overridden(self, crop: str) -> Cropping:
        return WholeFrames("mesh") if crop == "none" else self


@dataclass(frozen=True, eq=False)
class _OneBox(Cropping):
    """One box for the whole clip. `framing` is in units of the detector's box."""

    detector: str = "cascade"
    framing: tuple[float, ...] = tuple(FRAMING)

    def box(self, frame: Frames) -> Box | None:
        """None where the rule needs a face and the frame shows none."""
        raise NotImplementedError

    def _reader_of_all_frames(
        self, clip: Clip, cuts: Collection[Cut], tracks: Collection[str]
    ) -> Reader[Cuts]:
        return BoxReader(clip, cuts, self.box)

    def overridden(self, crop: str) -> Cropping:
        if crop == "auto":
            return self
        if crop == "face":
            return face_rule(self.detector, self.framing)
        return WholeFrames(self.detector, self.framing)


@dataclass(frozen=True, eq=False)
class WholeFrames(_OneBox, kind="crop/whole-frames"):
    """Keeps the frames."""

    shows_face = False

    def box(self, frame: Frames) -> Box | None:
        return Box(0, 0, *frame.shape)


@dataclass(frozen=True, eq=False)
class FaceBox(_OneBox, kind="crop/face-box"):
    """Cuts out the largest face of the first frames."""

    def box(self, frame: Frames) -> Box | None:
        face = find_face(frame, self.detector)
        return face.part(Box(*self.framing)) if face else None


@dataclass(frozen=True, eq=False)
class MatchingBox(_OneBox, kind="crop/matching-box"):
    """For a model of cropped faces: keeps frames that are framed alike, and cuts others to fit.

    `look`, the mean of its training frames at 12×12 pixels, lets it accept a crop that is too
    close for the detector.
    """

    look: NDArray[np.float64] | None = None

    def box(self, frame: Frames) -> Box | None:
        whole = Box(0, 0, *frame.shape)
        likeness = 0.0 if self.look is None else float(thumbnail(frame) @ self.look)
        if likeness > _SURELY_ALIKE:
            return whole
        face = find_face(frame, self.detector)
        if face is None:
            return whole if likeness > ALIKE else None
        box = face.part(Box(*self.framing))
        return whole if frame.size < _MOST_AREA_OF_A_CROP * box.height * box.width else box


def face_rule(detector: str, framing: tuple[float, ...] = tuple(FRAMING)) -> Cropping:
    """The rule by which a detector cuts out faces."""
    return AlignedFace() if detector == "mesh" else FaceBox(detector, framing)


def thumbnail(frame: Frames) -> NDArray[np.float64]:
    """A tiny picture without the smooth shading that any lit scene may share with a face."""
    small = resize_frame(frame, _THUMBNAIL_SHAPE).astype(float).ravel()
    y, x = np.indices(_THUMBNAIL_SHAPE).reshape(2, -1)
    shading = np.column_stack([x**0, x, y, x * x, x * y, y * y])
    return unit_length(small - shading @ np.linalg.lstsq(shading, small)[0])


def unit_length(picture: NDArray[np.float64]) -> NDArray[np.float64]:
    """The picture, scaled so that the product of two is their correlation."""
    return picture / (np.linalg.norm(picture) + 1e-3)

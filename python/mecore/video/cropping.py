"""Which part of the frames a dataset or a model looks at."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mecore._parallel import gather
from mecore.video.faces import FRAMING, Box, find_face
from mecore.video.grey import Frames
from mecore.video.pictures import resize_frame

CROPS = ("auto", "face", "none")
_CROPPED_SHARE = 0.35  # of a frame's area, which the face fills at least in a cropped frame
_ALIKE = 0.5


@dataclass(frozen=True, eq=False)
class Cropping:
    """A rule that gives a clip's box.

    "none" keeps the frames and "face" cuts out `framing`, in units of the detector's box. "match"
    is for a model that was trained on cropped faces: it keeps frames that are framed much like
    those, and cuts others to fit. `look`, the mean of its training frames at 12×12 pixels, lets it
    accept a crop that is too close for the detector.
    """

    mode: str = "none"
    detector: str = "cascade"
    framing: tuple[float, ...] = tuple(FRAMING)
    look: NDArray[np.float64] | None = None

    def box(self, frame: Frames) -> Box | None:
        """None where the rule needs a face and the frame shows none."""
        whole = Box(0, 0, *frame.shape)
        if self.mode == "none":
            return whole
        likeness = 0.0 if self.look is None else float(_thumbnail(frame) @ self.look)
        face = None if likeness > 0.8 else find_face(frame, self.detector)
        if face is None:
            return whole if likeness > _ALIKE else None
        box = face.part(Box(*self.framing))
        if self.mode == "match" and frame.size < 1.7 * box.height * box.width:
            return whole
        return box


@dataclass(frozen=True)
class Decision:
    cropping: Cropping
    reason: str


def decide(crop: str, detector: str, frames: Iterable[Frames], cropped: bool) -> Decision:
    """Settle `crop` for a dataset. `frames` is a sample, and is read only if it is needed."""
    keep, cut = Cropping("none", detector), Cropping("face", detector)
    if crop == "face":
        return Decision(cut, "Faces are cut out, as asked.")
    if crop == "none" or cropped:
        why = ", as asked" if crop == "none" else ": the dataset comes cropped"
        return Decision(keep, f"Frames are used whole{why}.")
    frames = list(frames)
    close, n_far = _framings(frames, detector)
    sample = f"of {len(frames)} sampled clips"
    if _enough(n_far, frames):
        return Decision(cut, f"Faces are cut out: {n_far} {sample} show more than a face.")
    why = f"fills the frame in {len(close)}" if close else f"was found in {n_far}"
    return Decision(keep, f"Frames are used whole: a face {why} {sample}.")


def matching(frames: Sequence[Frames], detector: str, guess: bool) -> Cropping:
    """The rule for new video after training on whole frames, of which this is a sample.

    With `guess`, frames that all look alike count as cropped faces even if none is detected.
    """
    close, _ = _framings(frames, detector)
    thumbnails = np.array([_thumbnail(frame) for frame in frames])
    look = _unit(thumbnails.mean(axis=0))
    alike = guess and len(frames) > 3 and (thumbnails @ look).min() > _ALIKE + 0.1
    if not alike and not _enough(len(close), frames):
        return Cropping("none", detector)
    return Cropping("match", detector, tuple(np.median(close or [FRAMING], axis=0).tolist()), look)


def _framings(frames: Sequence[Frames], detector: str) -> tuple[list[Box], int]:
    """The frames that a face fills, in units of its box; and how many show a smaller face."""
    faces = zip(frames, gather(find_face, frames, detector, local=True), strict=True)
    framings = [Box(0, 0, *frame.shape).relative_to(face) for frame, face in faces if face]
    close = [box for box in framings if box.height * box.width * _CROPPED_SHARE < 1]
    return close, len(framings) - len(close)


def _enough(count: int, frames: Sequence[Frames]) -> bool:
    return count >= max(1, len(frames) / 4)


def _thumbnail(frame: Frames) -> NDArray[np.float64]:
    """Without the smooth shading that any lit scene may share with a face."""
    small = resize_frame(frame, (12, 12)).astype(float).ravel()
    y, x = np.indices((12, 12)).reshape(2, -1)
    shading = np.column_stack([x**0, x, y, x * x, x * y, y * y])
    return _unit(small - shading @ np.linalg.lstsq(shading, small)[0])


def _unit(picture: NDArray[np.float64]) -> NDArray[np.float64]:
    return picture / (np.linalg.norm(picture) + 1e-3)

"""Which part of the frames a dataset or a model looks at."""

from collections.abc import Sequence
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
    look: NDArray[np.float32] | None = None

    def box(self, frame: Frames) -> Box | None:
        """None where the rule needs a face and the frame shows none."""
        whole = Box(0, 0, *frame.shape)
        if self.mode == "none":
            return whole
        likeness = 0.0 if self.look is None else float((_thumbnail(frame) * self.look).sum())
        face = None if likeness > 0.8 else find_face(frame, self.detector)
        if face is None:
            return whole if likeness > _ALIKE else None
        box = face.part(Box(*self.framing))
        if self.mode == "match" and frame.size < 1.7 * box.height * box.width:
            return whole
        return box


@dataclass(frozen=True)
class Decision:
    """How a dataset is cropped, how a model trained on it crops new video, and why."""

    training: Cropping
    new_video: Cropping
    reason: str


def decide(crop: str, detector: str, frames: Sequence[Frames], cropped: bool) -> Decision:
    """Settle `crop` from sample frames. `cropped` says that the dataset is known to be cropped."""
    keep, cut = Cropping("none"), Cropping("face", detector)
    if crop != "auto" or not frames:
        rule = cut if crop == "face" else keep
        action = "Faces are cut out" if crop == "face" else "Frames are used whole"
        return Decision(rule, rule, f"{action}, as asked.")

    faces = zip(frames, gather(find_face, frames, detector, local=True), strict=True)
    framings = [Box(0, 0, *frame.shape).relative_to(face) for frame, face in faces if face]
    close = [box for box in framings if box.height * box.width * _CROPPED_SHARE < 1]
    n_small, sample = len(framings) - len(close), f"of {len(frames)} sampled clips"
    if not cropped and n_small >= max(1, len(frames) / 4):
        return Decision(cut, cut, f"Faces are cut out: {n_small} {sample} show more than a face.")

    thumbnails = np.array([_thumbnail(frame) for frame in frames])
    look = _unit(thumbnails.mean(axis=0))
    alike = len(frames) > 3 and (thumbnails * look).sum(axis=(1, 2)).min() > 0.7
    if cropped:
        reason = "the dataset comes cropped"
    elif close:
        reason = f"a face fills the frame in {len(close)} {sample}"
    else:
        reason = f"a face was found in {n_small} {sample}"
    new_video = keep
    if alike or len(close) >= max(1, len(frames) / 4):
        framing = np.median(close, axis=0).tolist() if close else FRAMING
        new_video = Cropping("match", detector, tuple(framing), look)
    return Decision(keep, new_video, f"Frames are used whole: {reason}.")


def _thumbnail(frame: Frames) -> NDArray[np.float32]:
    """Without the mean and slope of the light, which any scene may share with a face."""
    small = resize_frame(frame, (12, 12)).astype(np.float32)
    ramp = _unit(np.indices((12, 12), np.float32)[0] - 5.5)
    small -= small.mean() + ramp * (ramp * small).sum() + ramp.T * (ramp.T * small).sum()
    return _unit(small)


def _unit(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    return picture / (np.linalg.norm(picture) + np.float32(1e-3))

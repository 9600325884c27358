"""Finding the face, and cutting it out."""

import copy
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mecore._checks import one_of, sizes
from mecore.video.clip import ValueRange
from mecore.video.grey import Frames, as_frames
from mecore.video.pictures import MOST_SIDE, Size, resize_frame

DETECTORS = ("cascade", "dlib")
# A clip's box comes from the first of these frames that shows a face.
SEARCHED_FRAMES = (0, 1, 3, 7, 15)
_WINDOW = 24
_SMALLEST = 32


class Box(NamedTuple):
    """A rectangle in pixels. It may reach past the frame."""

    top: float
    left: float
    height: float
    width: float

    def part(self, relative: "Box") -> "Box":
        """The box whose place is given in units of this one."""
        return Box(
            self.top + relative.top * self.height,
            self.left + relative.left * self.width,
            relative.height * self.height,
            relative.width * self.width,
        )

    def relative_to(self, unit: "Box") -> "Box":
        """The inverse of `part`."""
        return Box(
            (self.top - unit.top) / unit.height,
            (self.left - unit.left) / unit.width,
            self.height / unit.height,
            self.width / unit.width,
        )

    def cut(self, frame: NDArray[Any]) -> NDArray[Any]:
        """These pixels of a frame, whose border is repeated as far as needed."""
        top, left, height, width = (round(value) for value in self)
        inside = frame[max(top, 0) : top + height, max(left, 0) : left + width]
        if inside.shape[:2] == (height, width):
            return inside
        above, before = max(-top, 0), max(-left, 0)
        below, after = height - above - inside.shape[0], width - before - inside.shape[1]
        return cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_REPLICATE)


# The crop, in units of the detector's box: from the brows to the chin, with some room to move.
FRAMING = Box(0.06, 0.04, 0.92, 0.92)


# dlib draws a closer box than the cascade.
_DLIB_TO_CASCADE = Box(-0.2, -0.12, 1.24, 1.24)


def crop_face(
    video: Any,
    size: Size | None = 128,
    *,
    detector: str = "cascade",
    value_range: ValueRange | None = None,
) -> Frames:
    """Cut the largest face out of every frame, and resize it.

    One box serves the whole clip, because a box for each frame jitters more than an expression
    moves. It is found in the first frames.

    Parameters
    ----------
    size : int, (rows, columns) or None
        None keeps the pixels as they are.
    detector : "cascade" or "dlib"
        The LBP cascade that scikit-image ships, or dlib's HOG detector (the extra `dlib`).
    """
    shape = None if size is None else sizes("size", size, 2, MOST_SIDE)
    clip = as_frames(video, value_range)
    for frame in clip[[i for i in SEARCHED_FRAMES if i < len(clip)]]:
        if face := find_face(frame, detector):
            faces = map(face.part(FRAMING).cut, clip)
            return np.stack([resize_frame(each, shape) if shape else each for each in faces])
    source = "" if isinstance(video, np.ndarray | list | tuple) else f"{video}: "
    raise ValueError(f"{source}no face was found in the first frames")


def find_face(frame: Frames, detector: str = "cascade", *, thorough: bool = True) -> Box | None:
    """The largest frontal face, down to 32 pixels and a 25th of the shorter side.

    Unless `thorough`, it must be wholly in the frame and a sixth of the shorter side.
    """
    detect = _dlib if one_of("detector", detector, DETECTORS) == "dlib" else _cascade
    shorter = min(frame.shape)
    if shorter < _SMALLEST or max(frame.shape) > 8 * shorter:
        return None
    whole = Box(0, 0, *frame.shape)
    # The detectors need room around a face, which a close crop does not leave.
    padded = Box(*(np.array(whole) + shorter * np.array([-0.25, -0.25, 0.5, 0.5])))
    searches = [(whole, 0.15, 1.0), (padded, 0.5, 1.5), (whole, 0.04, 0.2)]
    for area, least, most in searches if thorough else searches[:1]:
        least = max(least * shorter, _SMALLEST)
        if least < most * shorter and (face := _search(frame, area, least, most * shorter, detect)):
            # A second, finer look steadies the box, and weeds out chance finds.
            around = face.part(Box(-0.35, -0.35, 1.7, 1.7))
            face = _search(frame, around, 0.7 * face.width, 1.4 * face.width, detect, True)
            if face and face.width >= _SMALLEST:
                return face
    return None


_Detect = Callable[[Frames, float, bool], list[Box]]


def _search(
    frame: Frames, area: Box, least: float, most: float, detect: _Detect, fine: bool = False
) -> Box | None:
    """Look in `area` for faces between `least` and `most` pixels wide."""
    area = Box(*map(round, area))
    scale = (80 if detect is _dlib else 1.5 * _WINDOW if fine else _WINDOW) / least
    shape = round(area.height * scale), round(area.width * scale)
    found = detect(resize_frame(area.cut(frame), shape), most * scale, fine)
    if not found:
        return None
    return area.part(max(found, key=lambda box: box.width).relative_to(Box(0, 0, *shape)))


def _cascade(picture: Frames, most: float, fine: bool) -> list[Box]:
    least = int(1.5 * _WINDOW) if fine else _WINDOW
    found = _cascade_model().detect_multi_scale(
        img=picture,
        scale_factor=1.05 if fine else 1.15,
        step_ratio=1,
        min_size=(least, least),
        max_size=(int(most), int(most)),
        min_neighbor_number=16 if fine else 2,
    )
    return [Box(face["r"], face["c"], face["height"], face["width"]) for face in found]


@cache
def _cascade_model() -> Any:
    from importlib.resources import files

    from skimage.feature import Cascade

    return Cascade(str(files("skimage") / "data" / "lbpcascade_frontalface_opencv.xml"))


def _dlib(picture: Frames, most: float, fine: bool) -> list[Box]:
    # One detector must not serve two threads at once, and a copy is quicker than a new one.
    found = copy.copy(_dlib_model())(picture)
    return [Box(f.top(), f.left(), f.height(), f.width()).part(_DLIB_TO_CASCADE) for f in found]


@cache
def _dlib_model() -> Any:
    try:
        import dlib
    except ImportError:
        raise ValueError("detector='dlib' needs the dlib package: pip install dlib") from None
    return dlib.get_frontal_face_detector()

"""The BT.601 grey of a decoded picture's colours. Its luma differs with the range and matrix."""

from functools import cache
from threading import Lock
from typing import Any

import cv2
import numpy as np
from av.video.frame import VideoFrame
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from mecore import _core
from mecore.io.grey import Frames

_BT601 = (0.299, 0.114)
# The shares of red and blue in the luma, by the matrix's code in ITU-T H.273. FFmpeg converts
# these, and refuses the others.
_MATRICES = {
    1: (0.2126, 0.0722),
    2: _BT601,  # not stated
    4: (0.30, 0.11),
    5: _BT601,
    6: _BT601,
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
}
_USUAL_FORMATS = ("yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p")
_NEUTRAL_CHROMA = 128
# A limited range: the level of black, and how many levels the luma and the chroma span.
_LIMITED_BLACK = 16
_LIMITED_LUMA_LEVELS = 219
_LIMITED_CHROMA_LEVELS = 224


class GreyConverter:
    """Converts the pictures of one video, on any thread."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._lock = Lock()

    def __call__(self, picture: VideoFrame) -> Frames:
        """The usual formats take one pass over their planes. FFmpeg turns the others to RGB."""
        name = picture.format.name
        planes = picture.planes
        is_stored_upside_down = planes[0].line_size < 0
        if name not in _USUAL_FORMATS or is_stored_upside_down:
            return self._through_rgb(picture)
        is_full_range = picture.color_range == ColorRange.JPEG or name.startswith("yuvj")
        weights, offset = _weights(picture.colorspace, is_full_range)
        luma, blue, red = map(_as_array, planes)
        return _core.planes_to_grey(luma, blue, red, weights, offset)

    def _through_rgb(self, picture: VideoFrame) -> Frames:
        is_known = picture.colorspace in _MATRICES or picture.format.is_rgb
        matrix = None if is_known else Colorspace.ITU601
        with self._lock:
            colours = self._reformatter.reformat(
                picture, format="bgra", src_colorspace=matrix, threads=1
            )
        return cv2.cvtColor(colours.to_ndarray(), cv2.COLOR_BGRA2GRAY)


def _as_array(plane: Any) -> Frames:
    return np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))


@cache
def _weights(matrix: int, is_full_range: bool) -> tuple[tuple[float, float, float], float]:
    """What a level of luma, blue chroma and red chroma adds to the grey, and the offset."""
    red_share, blue_share = _MATRICES.get(matrix, _BT601)
    wanted_red, wanted_blue = _BT601
    green_ratio = (1 - wanted_red - wanted_blue) / (1 - red_share - blue_share)
    per_luma = 1.0
    per_blue = 2 * (1 - blue_share) * (wanted_blue - green_ratio * blue_share)
    per_red = 2 * (1 - red_share) * (wanted_red - green_ratio * red_share)
    black = 0
    if not is_full_range:
        per_luma = 255 / _LIMITED_LUMA_LEVELS
        per_blue *= 255 / _LIMITED_CHROMA_LEVELS
        per_red *= 255 / _LIMITED_CHROMA_LEVELS
        black = _LIMITED_BLACK
    offset = -per_luma * black - (per_blue + per_red) * _NEUTRAL_CHROMA
    return (per_luma, per_blue, per_red), offset

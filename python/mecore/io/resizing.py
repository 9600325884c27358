"""Resizing one frame."""

from typing import Any

import cv2
from numpy.typing import NDArray

Size = int | tuple[int, int]

MOST_SIDE = 4096


def resize_frame(frame: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """To (rows, columns): by averaging when it shrinks, and by interpolation otherwise."""
    shrinks = frame.shape[0] >= shape[0] and frame.shape[1] >= shape[1]
    how = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(frame, (shape[1], shape[0]), interpolation=how)


def halved(frame: NDArray[Any]) -> NDArray[Any]:
    """At half the size, less an odd last row or column. No other ratio is nearly as quick."""
    rows, columns = frame.shape[0] // 2, frame.shape[1] // 2
    return resize_frame(frame[: 2 * rows, : 2 * columns], (rows, columns))

"""Operations on each frame by itself."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mecore._checks import sizes
from mecore.video.clip import ValueRange
from mecore.video.grey import Frames, as_frames

Size = int | tuple[int, int]
MOST_SIDE = 4096


def resize(video: Any, size: Size = 128, *, value_range: ValueRange | None = None) -> Frames:
    """Resize each frame to `size` or (rows, columns): by area to shrink, else bilinearly."""
    shape = sizes("size", size, 2, MOST_SIDE)
    return np.stack([resize_frame(frame, shape) for frame in as_frames(video, value_range)])


def median_filter(video: Any, *, value_range: ValueRange | None = None) -> Frames:
    """The median of each 3×3 patch of each frame, with the border repeated."""
    return np.stack([cv2.medianBlur(frame, 3) for frame in as_frames(video, value_range)])


def resize_frame(frame: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    shrinks = frame.shape[0] >= shape[0] and frame.shape[1] >= shape[1]
    how = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(frame, (shape[1], shape[0]), interpolation=how)

"""Decoded pictures as a player shows them, in 8-bit grey."""

from typing import Any

import cv2
import numpy as np
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from mecore.io.colours import GreyConverter
from mecore.io.grey import Frames
from mecore.io.resizing import resize_frame

_MOST_PIXEL_ASPECT = 8  # beyond which the flag is taken for a mistake


class Display:
    """Applies the pixel aspect and the rotation or mirror flag. The first picture sets the size."""

    def __init__(self, stream: VideoStream, first: VideoFrame) -> None:
        aspect = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
        self._pixel_aspect = aspect if 1 / _MOST_PIXEL_ASPECT <= aspect <= _MOST_PIXEL_ASPECT else 1
        self._shape = self._square_pixel_shape(first.height, first.width)
        self._levels = GreyConverter()
        # The matrix takes a stored point (x, y) to (a x + c y, b x + d y) on the screen.
        matrix: Any = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._transposes = abs(b) > abs(a)
        rightwards, downwards = (c, b) if self._transposes else (a, d)
        self._row_step = -1 if downwards < 0 else 1
        self._column_step = -1 if rightwards < 0 else 1

    def grey(self, picture: VideoFrame) -> Frames:
        """The picture as uint8 (rows, columns), in memory of its own."""
        grey = self._levels(picture)
        if grey.shape != self._shape:
            grey = self._fitted(grey)
        if self._transposes:
            grey = cv2.transpose(grey)
        if self._row_step < 0:
            grey = cv2.flip(grey, 0)
        if self._column_step < 0:
            grey = cv2.flip(grey, 1)
        return grey

    def _square_pixel_shape(self, rows: int, columns: int) -> tuple[int, int]:
        return rows, max(1, round(columns * self._pixel_aspect))

    def _fitted(self, grey: Frames) -> Frames:
        """At the first picture's size, between black bars if the proportions have changed."""
        shape = np.array(self._square_pixel_shape(*grey.shape))
        zoom = min(self._shape / shape)
        rows, columns = np.maximum(1, np.rint(shape * zoom)).astype(int).tolist()
        top, left = (self._shape[0] - rows) // 2, (self._shape[1] - columns) // 2
        screen = np.zeros(self._shape, np.uint8)
        screen[top : top + rows, left : left + columns] = resize_frame(grey, (rows, columns))
        return screen

"""Fitting the face mesh to a face whose place is roughly known."""

from dataclasses import dataclass
from math import atan2

import numpy as np
from numpy.typing import NDArray

from mecore.faces.landmarks import N_POINTS, OUTER_EYE_CORNERS, STANDARD_MESH, place
from mecore.faces.networks import Network
from mecore.faces.placements import Placement, distance, moved, size_ratio, square
from mecore.io.grey import Frames

WINDOW_PER_FACE = 1.5  # the network expects this much room around a face
# Confidences are logits. Faces get 10 to 30, and other things seldom more than 0.
CONFIDENCE_TO_KEEP = 1.0
CONFIDENCE_TO_FIND = 5.0
_HOPELESS_CONFIDENCE = -8.0

# A fit is repeated until it lies this well in the window that it was made in.
_MOST_OFFSET_WINDOWS = 0.04
_MOST_SIZE_RATIO = 1.08
_MOST_FITS = 3

_NETWORK = Network("face_landmark.tflite", side=192, black=0)


@dataclass(frozen=True, eq=False)
class MeshFit:
    """What the mesh network says of one face in one frame.

    Attributes
    ----------
    points : (468, 3)
        x, y and depth, in the frame's pixels.
    confidence : float
        The logit of there being a face.
    placement : Placement
        The crop that aligns this face, by these points alone.
    """

    points: NDArray[np.float64]
    confidence: float
    placement: Placement


def fit_mesh(frame: Frames, window: Placement) -> MeshFit:
    """Fit the mesh in a window, which is moved onto the face if it was off."""
    for _ in range(_MOST_FITS):
        fit = _fit_once(frame, window)
        if fit.confidence < _HOPELESS_CONFIDENCE:
            break
        used, window = window, window_around(fit.points)
        centred = distance(used, window) < _MOST_OFFSET_WINDOWS
        if centred and size_ratio(used, window) < _MOST_SIZE_RATIO:
            break
    return fit


def window_around(points: NDArray[np.float64]) -> Placement:
    """The square, upright for the face, in which the network should see these points."""
    left_eye, right_eye = points[list(OUTER_EYE_CORNERS), :2]
    angle = atan2(right_eye[1] - left_eye[1], right_eye[0] - left_eye[0])
    turn = square(0, 0, 1, angle)[:2, :2]
    upright = turn.T @ points[:, :2].T
    least = upright.min(axis=1)
    most = upright.max(axis=1)
    x, y = turn @ (least + most) / 2
    return square(x, y, WINDOW_PER_FACE * max(most - least), angle)


def window_for_crop(placement: Placement) -> Placement:
    """The window for a face of the standard shape that fills this crop."""
    return window_around(moved(STANDARD_MESH, placement))


def refitted(frames: Frames, landmarks: NDArray[np.float32]) -> NDArray[np.float32]:
    """Landmarks (x, y) that are fitted anew on each frame, wherever the mesh is sure of a face.

    The tracker fits only its own key frames, and the points that it carries between them lag.
    """
    # One step after another for all frames, since each run of the network empties the caches.
    windows = [window_around(points) for points in landmarks]
    outputs = [_NETWORK(frame, window) for frame, window in zip(frames, windows, strict=True)]
    fitted = landmarks.copy()
    for points, window, (coordinates, confidence) in zip(fitted, windows, outputs, strict=True):
        if confidence.item() > CONFIDENCE_TO_KEEP:
            points[:] = _in_frame(coordinates, window)[:, :2]
    return fitted


def _fit_once(frame: Frames, window: Placement) -> MeshFit:
    coordinates, confidence = _NETWORK(frame, window)
    points = _in_frame(coordinates, window)
    return MeshFit(points, confidence.item(), place(points))


def _in_frame(coordinates: NDArray[np.float32], window: Placement) -> NDArray[np.float64]:
    """The network's points, in the pixels of the frame."""
    return moved(coordinates.reshape(N_POINTS, 3) / _NETWORK.side, window)

"""Turning a clip's frames into aligned footage, as they come."""

from collections.abc import Collection
from math import atan2

import numpy as np
from numpy.typing import NDArray

from mecore.faces.cuts import Cut, apex_position, check_frame_count, check_voxels
from mecore.faces.following import Sighting
from mecore.faces.landmarks import head_poses
from mecore.faces.placements import (
    Placement,
    cut_out,
    from_pixels,
    middle,
    moved_each,
    side,
    square,
)
from mecore.faces.tracks import PersonReader
from mecore.io.clip import Clip
from mecore.io.footage import Footage, nearest_places
from mecore.io.frames import Frame
from mecore.io.grey import Frames

LEAST_SHARE_SEEN = 0.5  # of a clip's frames
NO_FACE = "no face was found (crop='none' uses the frames as they are)"


class AligningReader(PersonReader[dict[Cut, Footage]]):
    """Keeps only the crops, so that memory does not follow the source's size.

    A frame without the face repeats the nearest one with it. The clip keeps its timing that way,
    and a cover is not taken for an expression.
    """

    def __init__(self, clip: Clip, cuts: Collection[Cut], tracks: Collection[str]) -> None:
        super().__init__(clip)
        self._tracks = tracks
        self._crops: dict[Cut, list[Frames]] = {cut: [] for cut in cuts}
        self._fixed_placements: dict[str, Placement] = {}  # by alignment

    def take(self, frame: Frame) -> None:
        check_frame_count(len(self.numbers))
        super().take(frame)

    def see(self, frame: Frames, sighting: Sighting) -> None:
        own_side = max(1, round(side(self.placements[0])))
        for cut, crops in self._crops.items():
            placement = self._placement(cut, sighting.placement)
            crops.append(cut_out(frame, placement, cut.size or (own_side, own_side)))
            check_voxels(len(self.numbers), crops[0])

    def result(self, fps: float | None) -> dict[Cut, Footage]:
        n_frames = len(self.numbers)
        if not self.seen:
            raise ValueError(NO_FACE)
        if len(self.seen) < LEAST_SHARE_SEEN * n_frames:
            raise ValueError(
                f"the face is in view in only {len(self.seen)} of {n_frames} frames examined"
            )
        nearest = nearest_places(self.seen, n_frames)
        apex = apex_position(self)
        return {
            cut: Footage(
                np.array([crops[i] for i in nearest]),
                fps,
                apex,
                remarks=self._remarks(),
                **self._tracks_of(cut, nearest),
            )
            for cut, crops in self._crops.items()
        }

    def _tracks_of(self, cut: Cut, places: NDArray[np.intp]) -> dict[str, NDArray[np.float32]]:
        """Those that were asked for, in the frames at these places among the ones seen."""
        if not self._tracks:
            return {}
        shapes = np.array([self.shapes[i] for i in places])
        placements = np.array(self.placements)[places]
        tracks = {}
        if "landmarks" in self._tracks:
            tracks["landmarks"] = self._landmarks(cut, shapes, placements)
        if "head_pose" in self._tracks:
            tracks["head_pose"] = head_poses(shapes, placements)
        return tracks

    def _placement(self, cut: Cut, aligned: Placement) -> Placement:
        """Where a cut lies in frames whose faces are aligned by one placement or a stack."""
        if cut.alignment == "every-frame":
            return aligned
        if cut.alignment not in self._fixed_placements:
            first = self.placements[0]
            angle = 0.0
            if cut.alignment == "first-frame":
                angle = atan2(first[1, 0] - first[0, 1], first[0, 0] + first[1, 1])
            x, y = middle(first)
            self._fixed_placements[cut.alignment] = square(x, y, side(first), angle)
        return self._fixed_placements[cut.alignment]

    def _landmarks(
        self, cut: Cut, shapes: NDArray[np.float32], placements: Placement
    ) -> NDArray[np.float32]:
        """The frames' points, in the pixels of a cut."""
        to_frame = self._placement(cut, placements) @ from_pixels(*self._crops[cut][0].shape)
        return moved_each(shapes, np.linalg.inv(to_frame) @ placements)

    def _remarks(self) -> tuple[str, ...]:
        remarks = []
        if self.clip.face is None and self.tracker.n_people > 1:
            remarks.append(
                f"{self.tracker.n_people} people are in view, and the one who was largest at "
                "first is used; `face` chooses another."
            )
        n_absent = len(self.numbers) - len(self.seen)
        if n_absent:
            remarks.append(
                f"The face is out of view in {n_absent} of {len(self.numbers)} frames examined, "
                "which repeat the nearest frame that shows it."
            )
        return tuple(remarks)

"""A quick look for clips that may share frames, which decodes next to nothing.

Files are compared by their size and a sample of their bytes, and arrays by a sample of their
pixels. Links and copies therefore look alike. A false suspect costs only time.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mecore.io.clip import Clip
from mecore.io.errors import INPUT_ERRORS
from mecore.io.frames import is_movie
from mecore.io.grey import Frames, stacked, to_grey
from mecore.io.images import read_image
from mecore.io.survey import Survey

# A frame whose grey levels span no more than this shows nobody.
BLANK_SPAN_LEVELS = 8
_SAMPLE_PIXELS_A_SIDE = 8

_Use = tuple[int, str]  # the position of a clip, and the path of a file that it is read from


class Owner(NamedTuple):
    """Whose frames a clip's are."""

    group: str  # the subject, part of the split and dataset; a frame may be in one group only
    face: int | str | None

    def is_rival_of(self, other: "Owner") -> bool:
        """Whether it is a leak if both have one frame. Two faces in one video are none."""
        both_name_a_face = self.face is not None and other.face is not None
        if both_name_a_face and self.face != other.face:
            return False
        return self.group != other.group


def rival_pairs(rows: Iterable[int], owners: Sequence[Owner]) -> Iterator[tuple[int, int]]:
    """Among clips that all have one frame: (a rival, clip) for each clip that has a rival."""
    rows = list(rows)
    first_rows: dict[Owner, int] = {}
    for row in rows:
        first_rows.setdefault(owners[row], row)
    for row in rows:
        for owner, rival in first_rows.items():
            if owner.is_rival_of(owners[row]):
                yield rival, row
                break


def is_blank(grey: Frames) -> bool:
    """Whether a frame is black, white or of one grey."""
    return int(grey.max()) - int(grey.min()) <= BLANK_SPAN_LEVELS


def find_suspects(clips: Sequence[Clip], owners: Sequence[Owner], survey: Survey) -> set[int]:
    """The positions of the clips that may have a frame which a rival has too."""
    videos: list[int] = []
    folders: list[int] = []
    arrays: dict[int, list[int]] = defaultdict(list)
    for row, clip in enumerate(clips):
        if clip.path is None:
            arrays[id(clip.source)].append(row)
        elif is_movie(clip):
            videos.append(row)
        else:
            folders.append(row)
    return {
        *_video_suspects(_alike_files(videos, clips, survey), clips, owners),
        *_folder_suspects(_alike_files(folders, clips, survey), owners),
        *_array_suspects(arrays.values(), clips, owners),
    }


def _alike_files(rows: list[int], clips: Sequence[Clip], survey: Survey) -> list[list[_Use]]:
    """The groups of several uses of files that look alike."""
    uses_by_look: dict[tuple[int, int], list[_Use]] = defaultdict(list)
    for row in rows:
        with suppress(*INPUT_ERRORS):  # a bad clip is reported when it is used
            for file in survey.files(clips[row]):
                uses_by_look[file.size, file.checksum].append((row, file.path))
    return [uses for uses in uses_by_look.values() if len(uses) > 1]


def _video_suspects(
    alike_videos: list[list[_Use]], clips: Sequence[Clip], owners: Sequence[Owner]
) -> Iterator[int]:
    for uses in alike_videos:
        rows = [row for row, _ in uses]
        # For each owner, the clip that reaches furthest among those that have not yet ended.
        running: dict[Owner, int] = {}
        for row in sorted(rows, key=lambda row: clips[row].onset or 0):
            onset = clips[row].onset or 0
            running = {owner: at for owner, at in running.items() if _end(clips[at]) >= onset}
            for owner, other in running.items():
                if owner.is_rival_of(owners[row]):
                    yield from (other, row)
            own = running.get(owners[row], row)
            running[owners[row]] = max(own, row, key=lambda at: _end(clips[at]))


def _folder_suspects(alike_frames: list[list[_Use]], owners: Sequence[Owner]) -> set[int]:
    def rivals(uses: list[_Use]) -> set[int]:
        rows = [row for row, _ in uses]
        return {row for _, row in rival_pairs(rows, owners)}

    suspects: set[int] = set()
    for alike in alike_frames:
        if rivals(alike) <= suspects:
            continue
        # Many clips fade in from equal black frames, and must not all be decoded for that.
        for equal in _by_content(alike):
            _, path = equal[0]
            with suppress(*INPUT_ERRORS):
                if rivals(equal) and not is_blank(to_grey(read_image(path)[None])[0]):
                    suspects |= rivals(equal)
    return suspects


def _array_suspects(
    arrays: Iterable[list[int]], clips: Sequence[Clip], owners: Sequence[Owner]
) -> Iterator[int]:
    rows_by_sample = defaultdict(list)
    for rows in arrays:
        with suppress(*INPUT_ERRORS):
            pixels = stacked(clips[rows[0]].source)
            down, across = (max(1, side // _SAMPLE_PIXELS_A_SIDE) for side in pixels.shape[1:3])
            for row in rows:
                first = max((clips[row].onset or 1) - 1, 0)
                samples = pixels[first : clips[row].offset, ::down, ::across]
                for sample in np.ascontiguousarray(samples):
                    rows_by_sample[sample.tobytes()].append(row)
    for rows in rows_by_sample.values():
        if len(rows) > 1:
            yield from (row for _, row in rival_pairs(rows, owners))


def _end(clip: Clip) -> float:
    return math.inf if clip.offset is None else clip.offset


def _by_content(uses: list[_Use]) -> Iterable[list[_Use]]:
    """In groups whose files are equal in every byte."""
    groups = defaultdict(list)
    for row, path in uses:
        with suppress(OSError):
            groups[hashlib.sha256(Path(path).read_bytes()).digest()].append((row, path))
    return groups.values()

"""A quick look for clips that may share frames, which decodes next to nothing.

Files are compared by their size and a sample of their bytes, and arrays by a sample of their
pixels. Links and copies therefore look alike. A false suspect costs only time.
"""

import hashlib
import math
import os
import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mecore.io.clip import Clip
from mecore.io.errors import INPUT_ERRORS
from mecore.io.frames import is_movie
from mecore.io.grey import Frames, stacked, to_grey
from mecore.io.images import list_frames, read_image

# A frame whose grey levels span no more than this shows nobody.
BLANK_SPAN_LEVELS = 8
_SAMPLE_BYTES = 2048
_SAMPLE_PIXELS_A_SIDE = 8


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


def find_suspects(clips: Sequence[Clip], owners: Sequence[Owner]) -> set[int]:
    """The positions of the clips that may have a frame which a rival has too."""
    videos: dict[Path, list[int]] = defaultdict(list)
    folders: dict[Path, list[int]] = defaultdict(list)
    arrays: dict[int, list[int]] = defaultdict(list)
    for row, clip in enumerate(clips):
        if clip.path is None:
            arrays[id(clip.source)].append(row)
        elif is_movie(clip):
            videos[clip.path].append(row)
        else:
            folders[clip.path].append(row)
    return {
        *_video_suspects(videos, clips, owners),
        *_folder_suspects(folders, clips, owners),
        *_array_suspects(arrays.values(), clips, owners),
    }


def _video_suspects(
    videos: dict[Path, list[int]], clips: Sequence[Clip], owners: Sequence[Owner]
) -> Iterator[int]:
    rows_by_sample: dict[Hashable, list[int]] = defaultdict(list)
    for path, rows in videos.items():
        with suppress(*INPUT_ERRORS):  # a bad clip is reported when it is used
            rows_by_sample[_file_sample(str(path))] += rows
    for rows in rows_by_sample.values():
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


def _folder_suspects(
    folders: dict[Path, list[int]], clips: Sequence[Clip], owners: Sequence[Owner]
) -> set[int]:
    rows_by_file: dict[str, list[int]] = defaultdict(list)
    for folder, rows in folders.items():
        with suppress(*INPUT_ERRORS):
            names = list_frames(folder)
            numbers = list(names)
            prefix = f"{folder}/"
            for row in rows:
                first = bisect_left(numbers, clips[row].onset or 0)
                for number in numbers[first : bisect_right(numbers, _end(clips[row]))]:
                    rows_by_file[prefix + names[number]].append(row)

    def rivals(files: list[str]) -> set[int]:
        rows = [row for file in files for row in rows_by_file[file]]
        return {row for _, row in rival_pairs(rows, owners)} if len(rows) > 1 else set()

    suspects: set[int] = set()
    for alike in _grouped(rows_by_file, _file_sample):
        if rivals(alike) <= suspects:
            continue
        # Many clips fade in from equal black frames, and must not all be decoded for that.
        for equal in _grouped(alike, _file_digest):
            with suppress(*INPUT_ERRORS):
                if rivals(equal) and not is_blank(to_grey(read_image(equal[0])[None])[0]):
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


def _grouped(files: Iterable[str], key: Callable[[str], Hashable]) -> Iterable[list[str]]:
    groups = defaultdict(list)
    for file in files:
        try:
            groups[key(file)].append(file)
        except OSError:
            continue
    return groups.values()


def _file_sample(path: str) -> tuple[int, int]:
    """The size, and a checksum of the middle."""
    # Plain descriptors, because this runs for every frame of a dataset.
    file = os.open(path, os.O_RDONLY)
    try:
        size = os.lseek(file, 0, os.SEEK_END)
        middle = os.pread(file, _SAMPLE_BYTES, max(0, (size - _SAMPLE_BYTES) // 2))
    finally:
        os.close(file)
    return size, zlib.crc32(middle)


def _file_digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()

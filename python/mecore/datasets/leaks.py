"""The same frames under two subjects, in two parts of a split, or in training and test data.

A quick look names suspects, and only they are decoded. Two clips leak if a frame of one equals a
frame of the other in every pixel, and is not blank. A copy that was compressed again, resized or
cropped is therefore never found.
"""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mecore._parallel import gather
from mecore.datasets.checking import sources
from mecore.datasets.dataset import Dataset
from mecore.datasets.suspects import Owner, find_suspects, is_blank, rival_pairs
from mecore.io.clip import Clip
from mecore.io.frames import Frame
from mecore.io.reading import Reader, stream
from mecore.io.survey import Survey

_MOST_LISTED = 10


class Leak(NamedTuple):
    """Two clips with a frame in common: their ids, and whose each is, as in "subject anna"."""

    first_id: str
    first_owner: str
    second_id: str
    second_owner: str

    def __str__(self) -> str:
        return f"{self.first_id} ({self.first_owner}) and {self.second_id} ({self.second_owner})"


def find_leaks(data: Dataset, test: Dataset | None = None, *, thorough: bool = False) -> list[Leak]:
    """List each clip that has frames of another subject, part of the split, or dataset.

    By default this finds links, copied files, copied arrays and overlapping ranges. `thorough`
    decodes every clip, and also finds equal pixels in another container or format.
    """
    pool = _Pool(data, test)
    if thorough:
        return pool.leaks_among(range(len(pool.clips)))
    return pool.leaks_among(find_suspects(pool.clips, pool.owners, Survey()))


def check_leaks(data: Dataset, test: Dataset | None = None, survey: Survey | None = None) -> None:
    """Refuse the leaks that `find_leaks` finds. It is cheap enough to run before every job."""
    pool = _Pool(data, test)
    _refuse(pool.leaks_among(find_suspects(pool.clips, pool.owners, survey or Survey())))


def check_equal_features(
    data: Dataset, features: Iterable[Any], test: Dataset | None = None
) -> None:
    """Refuse whole copies in another container or format, which their equal features give away.

    `features` has one array for each clip of `data`, and then for each clip of `test`.
    """
    pool = _Pool(data, test)
    rows_by_checksum = defaultdict(list)
    for row, values in enumerate(features):
        rows_by_checksum[zlib.crc32(np.ascontiguousarray(values).data)].append(row)
    suspects = {
        row for rows in rows_by_checksum.values() for _, row in rival_pairs(rows, pool.owners)
    }
    _refuse(pool.leaks_among(suspects))


def _refuse(leaks: Sequence[Leak]) -> None:
    if not leaks:
        return
    lines = ["These clips hold the same frames, so a model would be tested on what it has learnt:"]
    lines += [f"  {leak}" for leak in leaks[:_MOST_LISTED]]
    if len(leaks) > _MOST_LISTED:
        lines.append(f"  and {len(leaks) - _MOST_LISTED} more pairs")
    lines.append(
        "Remove the copies, or give them one subject. If one video shows two people, say in the "
        "column face which is meant."
    )
    raise ValueError("\n".join(lines))


class _Pool:
    """The clips of a dataset, and of the one that it is tested on, in one list."""

    def __init__(self, data: Dataset, test: Dataset | None) -> None:
        self.clips: list[Clip] = []
        self.owners: list[Owner] = []
        self._ids: list[str] = []
        if test is None:
            self._add(data, "")
        else:
            self._add(data, f"training data {data.name}")
            self._add(test, f"test data {test.name}")

    def _add(self, data: Dataset, side: str) -> None:
        subjects = data.subjects
        for row, entry in enumerate(data.entries):
            subject = "" if subjects is None else f"subject {subjects[row]}"
            group = ", ".join(part for part in (subject, entry.split, side) if part)
            self.owners.append(Owner(group, entry.clip.face))
            self._ids.append(entry.id)
        self.clips += data.clips

    def leaks_among(self, rows: Iterable[int]) -> list[Leak]:
        """Decode these clips. Each is listed with one of its rivals, so the list stays short."""
        if len({owner.group for owner in self.owners}) < 2:
            return []
        groups = sources(self.clips, sorted(rows))
        tasks = [[self.clips[row] for row in group] for group in groups]
        rows_by_frame = defaultdict(list)
        for group, digests in zip(groups, gather(_digests, tasks, local=True), strict=True):
            for position, own_digests in digests.items():
                for digest in own_digests:
                    rows_by_frame[digest].append(group[position])

        rival_of: dict[int, int] = {}
        for holders in rows_by_frame.values():
            for rival, row in rival_pairs(sorted(holders), self.owners):
                rival_of[row] = min(rival, rival_of.get(row, rival))
        pairs = sorted({(min(pair), max(pair)) for pair in rival_of.items()})
        return [
            Leak(self._ids[a], self.owners[a].group, self._ids[b], self.owners[b].group)
            for a, b in pairs
        ]


def _digests(clips: list[Clip]) -> dict[int, set[bytes]]:
    """Of the clips of one source. A bad clip has none, and is reported when it is used."""
    outcomes = stream(clips, _FrameDigests)
    return {i: digests for i, digests in outcomes if not isinstance(digests, Exception)}


class _FrameDigests(Reader[set[bytes]]):
    def __init__(self, clip: Clip) -> None:
        super().__init__(clip)
        self._digests: set[bytes] = set()

    def take(self, frame: Frame) -> None:
        if not is_blank(frame.grey):
            self._digests.add(hashlib.sha256(np.ascontiguousarray(frame.grey).data).digest())

    def finish(self, fps: float | None) -> set[bytes]:
        return self._digests

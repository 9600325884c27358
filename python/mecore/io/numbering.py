"""The order and the numbers of frame files, from their names."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from statistics import median_low

_DIGITS = re.compile(r"\d+")
_NUMBER = re.compile(r"\d+(?:\.\d+(?![.\d]))?")  # with a fraction, if it ends in one
_LAST_NUMBER = re.compile(r"(?P<head>.*?)\d+(?P<tail>\D*\.\D+)")
_FRACTION = re.compile(r"\d\.(\d+)")


def numbered(names: Sequence[str]) -> dict[int, str]:
    """File names by frame number, in the order of all the numbers in them, from left to right.

    The frame number is the number in the names that counts up. Where none does, as with the time
    of day or seconds with a fraction, the frames are counted from 1.
    """
    return _plainly_numbered(names) or _numbered_by_all_numbers(names)


def _plainly_numbered(names: Sequence[str]) -> dict[int, str]:
    """The usual case, quickly: names that differ only in their last number. Else nothing."""
    parts = _LAST_NUMBER.fullmatch(names[0])
    if parts is None or parts["head"].endswith("."):
        return {}
    head, tail = parts["head"], parts["tail"]
    files = {}
    for name in names:
        digits = name[len(head) : -len(tail)]
        if not digits.isdecimal() or name != head + digits + tail:
            return {}
        files[int(digits)] = name
    return dict(sorted(files.items())) if len(files) == len(names) else {}


def _numbered_by_all_numbers(names: Sequence[str]) -> dict[int, str]:
    stems = {name: name.rpartition(".")[0] for name in names}
    fractions = _hold_fractions(list(stems.values()))
    ordered = sorted((_numbers_in(stems[name], fractions), name) for name in names)
    rows = [row for row, _ in ordered]
    ordered_names = [name for _, name in ordered]
    if not rows[0]:
        raise ValueError(
            f"{ordered_names[0]} has no frame number in its name; number it or move it out"
        )
    if counter := _counter(rows):
        return dict(zip(counter, ordered_names, strict=True))
    for (row, name), (next_row, next_name) in pairwise(ordered):
        # A copy, such as "img3 (2).png" beside "img3.png", only adds to the numbers.
        if row == next_row[: len(row)]:
            raise ValueError(f"{name} and {next_name} have the same frame number")
    return dict(enumerate(ordered_names, 1))


def _numbers_in(stem: str, fractions: bool) -> Sequence[int | Decimal]:
    if fractions:
        return list(map(Decimal, _NUMBER.findall(stem)))
    return list(map(int, _DIGITS.findall(stem)))


def _counter(rows: Sequence[Sequence[int | Decimal]]) -> list[int]:
    """The column of whole numbers that rises in the smallest steps; empty if none rises."""
    columns = [[row[-1] for row in rows], *reversed(list(zip(*rows, strict=False)))]
    rising = [
        column
        for column in columns
        if all(a < b for a, b in pairwise(column)) and all(value % 1 == 0 for value in column)
    ]
    slowest = min(rising, key=lambda column: column[-1] - column[0], default=[])
    return [int(value) for value in slowest]


def _hold_fractions(stems: Sequence[str]) -> bool:
    """Whether a point between digits is a decimal point, and not as in "take2.0001"."""
    after_point = [found[-1] for found in map(_FRACTION.findall, stems) if found]
    if len(after_point) < 2:
        return bool(after_point)
    values = sorted(map(int, after_point))
    steps = [later - earlier for earlier, later in pairwise(values)]
    counts_frames = len(after_point) == len(stems) and min(steps) == median_low(steps) == 1
    return not counts_frames

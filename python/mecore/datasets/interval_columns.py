"""What a column's title says: which end of an interval it holds, and in which unit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mecore.datasets.sheets import Row, plain

FRAMES = "frames"
SECONDS_IN = {"seconds": 1.0, "milliseconds": 0.001, "minutes": 60.0}


class Meaning(NamedTuple):
    """A role (start, apex, end or duration), and a unit, which is empty if none is stated."""

    role: str
    unit: str


_ROLES = {
    **dict.fromkeys(("onset", "start", "beginning", "begin", "first", "from"), "start"),
    **dict.fromkeys(("apex", "peak"), "apex"),
    **dict.fromkeys(("offset", "end", "stop", "finish", "last", "until", "to"), "end"),
    **dict.fromkeys(("duration", "length"), "duration"),
}
# The unit of a bare title. Other words, such as "from", mean nothing without a unit.
_CUSTOMARY_UNITS = {
    **dict.fromkeys(("onset", "offset"), FRAMES),
    **dict.fromkeys(("start", "begin", "end", "stop"), "seconds"),
    **dict.fromkeys(("apex", "duration"), ""),  # that of the start
}
# The first unit that has a word in the title wins: "time (ms)" is in milliseconds.
_UNIT_WORDS = (
    (FRAMES, ("frames", "frame", "fr", "f")),
    ("seconds", ("seconds", "second", "secs", "sec", "ss", "s")),
    ("milliseconds", ("milliseconds", "millisecond", "millis", "msec", "ms")),
    ("minutes", ("minutes", "mins", "min")),
    ("seconds", ("timestamp", "timecode", "time", "t")),
)
_FILLERS = ("clip", "event", "segment", "number", "num", "no", "nr", "in", "of", "hh", "mm")
_WORDS = (*_FILLERS, *(word for _, words in _UNIT_WORDS for word in words))
_WORD = re.compile("|".join(sorted(_WORDS, key=len, reverse=True)))  # "frames" before "f"
_ROLE = re.compile(rf"({'|'.join(_ROLES)})(?:s\b)?")

# For titles that are not understood.
_HINTS = {
    "start": re.compile(r"onset|start|begin|^(first|from)( frame.*)?$|\b(frame|time) in\b"),
    "apex": re.compile(r"apex"),
    "end": re.compile(
        r"offset|\b(end|stop)(ing)?\b|^(last|to|until|finish|out)( frame.*| point)?$"
    ),
}
_WHOLE_RANGE_TITLE = re.compile(r"((range|interval|span|segment|window|frames?|times?|m?s) ?)+")
_MOMENT = r"\d[\d.,:;]*\s*[a-z]{0,7}"
_LOOKS_LIKE_MOMENT = re.compile(_MOMENT)
_LOOKS_LIKE_RANGE = re.compile(rf"[\[(]?{_MOMENT}\s*(-|–|—|~|\.\.|to|, )\s*{_MOMENT}[\])]?")
_LOOKS_LIKE_SLICE = re.compile(r"\d+:\d+")


def meaning_of(title: str) -> Meaning | None:
    """The meaning of "onset (s)", "EndFrame" and the like; None for any other title."""
    words = _in_words(title)
    match = _ROLE.search(words)
    if not match:
        return None
    rest = (words[: match.start()] + words[match.end() :]).replace(" ", "")
    known = _WORD.findall(rest)
    if "".join(known) != rest:
        return None
    role = _ROLES[match[1]]
    for unit, spellings in _UNIT_WORDS:
        if any(word in spellings for word in known):
            return Meaning(role, unit)
    if match[1] in _CUSTOMARY_UNITS:
        return Meaning(role, _CUSTOMARY_UNITS[match[1]])
    return None


def states_unit(title: str) -> bool:
    """Whether the title is more than a bare "start" or "onset"."""
    return not _ROLE.fullmatch(_in_words(title))


def refuse_unknown_ranges(rows: Sequence[Row], understood_roles: set[str]) -> None:
    """Raise if a column seems to give a part of the range that no other column gives."""
    for position, title in enumerate(rows[0].header):
        if position in rows[0].positions.values():
            continue
        cells = [plain(row.at(position)) for row in rows]
        if _seems_to_add(_in_words(title), cells, understood_roles):
            raise ValueError(
                f"{rows[0].table}: the column {title!r} looks like a range, but cannot be "
                "understood. Use two columns, start_frame and end_frame or start (s) and end (s); "
                "or rename it if it means something else"
            )


def _seems_to_add(words: str, cells: list[str], understood_roles: set[str]) -> bool:
    roles = {role for role, hint in _HINTS.items() if hint.search(words)}
    if roles - understood_roles:
        return any(
            _LOOKS_LIKE_MOMENT.fullmatch(cell) or _LOOKS_LIKE_RANGE.fullmatch(cell)
            for cell in cells
        )
    if "start" in understood_roles or not _WHOLE_RANGE_TITLE.fullmatch(words):
        return False
    if "time" not in words and any(map(_LOOKS_LIKE_SLICE.fullmatch, cells)):
        return True
    return any(map(_LOOKS_LIKE_RANGE.fullmatch, cells))


def _in_words(title: str) -> str:
    """The words of a title: "onset frame 2" for "OnsetFrame_2"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", plain(spaced)))

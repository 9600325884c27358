"""A table, and how it is shown as text and as Markdown. Names stay text in each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mecore._text import printable

_MARKDOWN_SIGNS = re.compile(r"[\\`*_<>|&!$#~]|\](?=[(\[])")


@dataclass(frozen=True)
class Table:
    """Cells of text under a header.

    Attributes
    ----------
    label : str
        What a paper calls it in a reference.
    best : set of (row, column)
        The cells whose first word is the best value of their column.
    groups : sequence of str
        For each column, the title of the group of columns that it belongs to; or empty.
    """

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    label: str = ""
    best: frozenset[tuple[int, int]] = frozenset()
    groups: Sequence[str] = ()

    @property
    def flat_header(self) -> list[str]:
        """The header in one row, with each column's group before its title."""
        groups = self.groups or [""] * len(self.header)
        return [
            f"{group} {title}".strip() for group, title in zip(groups, self.header, strict=True)
        ]

    def text(self) -> str:
        """For a terminal."""
        header, *rows = (
            [printable(cell) for cell in row] for row in (self.flat_header, *self.rows)
        )
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        rule = ["-" * width for width in widths]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, rule, *rows)]
        return "\n".join([printable(self.caption), *lines]).strip("\n")

    def markdown(self) -> str:
        """With the caption as a paragraph above."""
        header, *rows = (list(map(markdown_text, row)) for row in (self.flat_header, *self.rows))
        rule = ["---"] * len(header)
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        return "\n".join([markdown_text(self.caption), "", *lines])


def markdown_text(text: str) -> str:
    """The text, with nothing that Markdown would obey."""
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", printable(text))


def with_interval(score: float, interval: tuple[float, float]) -> str:
    """The cell for a score and its interval."""
    low, high = interval
    return f"{score:.3f} [{low:.2f}, {high:.2f}]"

"""Tables for a paper. They need no package."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from mecore._text import printable
from mecore.report.tables import Table

_ESCAPES = {sign: "\\" + sign for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "×": r"$\times$",
    "–": "--",
}
# What LaTeX's default font encoding can set, beyond ASCII.
_LATIN = "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿČčŁłŘřŠšŽžŒœ"


def latex_table(table: Table, notes: Sequence[str] = ()) -> str:
    """A table environment, with the best values in bold and the notes in small print below."""
    label = re.sub(r"[^A-Za-z0-9]+", "-", table.label).strip("-").lower()
    alignments = "l" + "r" * (len(table.header) - 1)
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{_text(table.caption)}}}",
        rf"\label{{tab:{label}}}",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\hline",
    ]
    if table.groups:
        lines.append(_line(_group_cells(table.groups)))
    lines += [_line(map(_text, table.header)), r"\hline"]
    for row, cells in enumerate(table.rows):
        lines.append(
            _line(
                _with_bold_value(cell) if (row, column) in table.best else _text(cell)
                for column, cell in enumerate(cells)
            )
        )
    lines += [r"\hline", r"\end{tabular}"]
    if notes:
        lines.append(
            rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {_text(' '.join(notes))}}}"
        )
    return "\n".join([*lines, r"\end{table}"])


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _group_cells(groups: Sequence[str]) -> list[str]:
    return [
        rf"\multicolumn{{{len(list(columns))}}}{{c}}{{{_text(title)}}}"
        for title, columns in groupby(groups)
    ]


def _with_bold_value(cell: str) -> str:
    value, space, interval = cell.partition(" ")
    return rf"\textbf{{{_text(value)}}}{space}{_text(interval)}"


def _text(text: str) -> str:
    return "".join(map(_letter, printable(text)))


def _letter(letter: str) -> str:
    if letter in _ESCAPES:
        return _ESCAPES[letter]
    if letter.isascii() or letter in _LATIN:
        return letter
    return f"{{[}}U+{ord(letter):04X}]"

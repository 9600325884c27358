"""Rows of a CSV or Excel file as people save them, under a header found by its column names."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

WORKBOOKS = (".xlsx", ".xls", ".xlsm", ".xlsb", ".ods")
TABLES = (".csv", ".tsv", ".txt", *WORKBOOKS)
MOST_BYTES = 64 * 2**20
_HEADER_WITHIN = 200


@dataclass(frozen=True)
class Row:
    """Cells as trimmed text. A column that the file lacks reads as empty."""

    place: str
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, message: str) -> ValueError:
        return ValueError(f"{self.place}: {message}")

    def needed(self, column: str) -> str:
        if not self[column]:
            raise self.error(f"the {column} is empty")
        return self[column]

    def frame(self, column: str, *, lenient: bool = False) -> int | None:
        """A frame number such as 12, 12.0 or 12,0; None for an empty cell or a dash."""
        if match := re.fullmatch(r"\+?(\d{1,15})([.,]0{1,2})?", _plain(self[column])):
            return int(match[1])
        if lenient or self[column].casefold() in _NOTHING:
            return None
        raise self.error(
            f"the {column}, {self[column]!r}, is not a frame number; write plain digits"
        )

    def number(self, column: str) -> float | None:
        if self[column].casefold() in _NOTHING:
            return None
        # 1,000 could be one or a thousand.
        if not re.fullmatch(r"\d+(\.\d+(e[+-]?\d\d?)?|,\d{1,2}|,\d{4,})?", _plain(self[column])):
            raise self.error(f"the {column}, {self[column]!r}, is not a plain number such as 29.97")
        return float(_plain(self[column]).replace(",", "."))


_NOTHING = ("", "-", "–", "/", "\\", "?", "na", "n/a", "#n/a", "nan", "none", "null")


def read_rows(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[Row]:
    """The rows under the first header that has the `required` columns.

    `columns` gives the spellings of each, the preferred first, in lower case and letters only.
    """
    closest: dict[str, int] = {}
    tables = []
    for name, grid in grids(path):
        for number, cells in islice(grid, _HEADER_WITHIN):
            found = _find_columns(cells, columns)
            if all(column in found for column in required):
                tables.append((name, list(_body(f"{path}{name}", grid, cells, found, number))))
                break
            closest = max(closest, found, key=len)
    if not tables:
        missing = ", ".join(column for column in required if column not in closest)
        raise ValueError(f"{path}: the header must name {', '.join(required)}, but lacks {missing}")
    filled = [table for table in tables if table[1]]
    if len(filled) > 1:
        names = "".join(name for name, _ in filled)
        raise ValueError(f"{path}: several sheets list clips{names}; keep one, or save it as CSV")
    if not filled:
        raise ValueError(f"{path}: there are no rows under the header")
    return filled[0][1]


def grids(path: Path) -> Iterator[tuple[str, Iterator[tuple[int, list[str]]]]]:
    """Numbered rows of text: of each sheet of a workbook, or of a text file for each separator."""
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path}: a table has at most {MOST_BYTES >> 20} MB")
    if path.suffix.lower() in WORKBOOKS:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with CalamineWorkbook.from_path(path) as book:
                for name in book.sheet_names:
                    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                    rows = sheet.to_python(skip_empty_area=False)
                    yield f", sheet {name}", enumerate(([_text(c) for c in row] for row in rows), 1)
        except CalamineError as error:
            raise ValueError(f"{path}: not a readable workbook ({error})") from None
        return
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(
            f"{path}: the text is not UTF-8; save it as 'CSV UTF-8' or .xlsx"
        ) from None
    for separator in ",;\t|":
        yield "", _split(path, text, separator)


def _split(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [_text(cell) for cell in row]
    except csv.Error as error:
        raise ValueError(f"{path}, row {reader.line_num}: {error}") from None


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return str(cell).replace("\u200b", "").replace("\ufeff", "").strip()


def _plain(text: str) -> str:
    """In lower case, and with full-width characters as ordinary ones."""
    return unicodedata.normalize("NFKC", text).casefold()


def _letters(header: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", _plain(header))


def _find_columns(cells: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    names = [_letters(cell) for cell in cells]
    found = {}
    for column, spellings in columns.items():
        if spelling := next((each for each in spellings if each in names), None):
            found[column] = names.index(spelling)
    return found


def _body(
    source: str,
    grid: Iterator[tuple[int, list[str]]],
    header: list[str],
    found: dict[str, int],
    at: int,
) -> Iterator[Row]:
    names = [_letters(cell) for cell in header]
    for column, index in found.items():
        if names.count(names[index]) > 1:
            raise ValueError(f"{source}, row {at}: there are two {column} columns")
    for number, cells in grid:
        row = Row(
            f"{source}, row {number}", {c: cells[i] for c, i in found.items() if i < len(cells)}
        )
        if cells == header or not any(row.cells.values()):
            continue
        if any(cells[len(header) :]):
            raise row.error(
                "there are more cells than headers; put quotes around text with separators"
            )
        yield row

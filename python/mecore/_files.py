"""Writing a file whole or not at all."""

import csv
import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    """Fail now, rather than after the work whose result belongs there."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give the name of a file")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path}: the folder {path.parent} does not exist")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"{path}: the folder {path.parent} cannot be written to")
    return path


@contextmanager
def written_whole(path: PathLike) -> Iterator[BinaryIO]:
    path = check_writable(path)
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def csv_writer(file: BinaryIO) -> Iterator[Callable[..., None]]:
    """Gives write(cells, numbers=()). A spreadsheet will not take a text cell for a formula."""
    text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
    writer = csv.writer(text, lineterminator="\r\n")

    def write(cells: Iterable[Any], numbers: Iterable[str] = ()) -> None:
        safe = [
            "'" + c if isinstance(c, str) and c.lstrip().startswith(tuple("=+-@")) else c
            for c in cells
        ]
        writer.writerow([*safe, *numbers])

    try:
        yield write
    finally:
        text.detach()

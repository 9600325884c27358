"""Folders of numbered frames."""

import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mecore.io.numbering import numbered

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")
_EIGHT_BIT_SUFFIXES = (".jpg", ".jpeg", ".bmp", ".webp")
_PNG_DEPTH_BYTE = 24


def is_hidden(name: str) -> bool:
    """What operating systems and office programs leave beside users' files."""
    return name.startswith((".", "~$", "__MACOSX", "@eaDir"))


def is_image(name: str) -> bool:
    """Whether a file's name is that of a frame."""
    return name.lower().endswith(IMAGE_SUFFIXES) and not is_hidden(name)


def list_frames(folder: Path) -> dict[int, str]:
    """File names by frame number, in ascending order."""
    names = list(filter(is_image, os.listdir(folder)))  # noqa: PTH208 (names, and fast)
    if not names:
        raise ValueError(f"the folder holds no frames ({', '.join(IMAGE_SUFFIXES)})")
    return numbered(names)


def holds_wide_frames(folder: Path) -> bool:
    """Whether the frames have 16 bits, going by one file, and by its header where that tells."""
    with os.scandir(folder) as entries:
        name = next((entry.name for entry in entries if is_image(entry.name)), "")
    if not name or name.lower().endswith(_EIGHT_BIT_SUFFIXES):
        return False
    with (folder / name).open("rb") as file:
        header = file.read(_PNG_DEPTH_BYTE + 1)
    if header.startswith(b"\x89PNG"):
        return header[-1] == 16
    return read_image(folder / name).dtype == np.uint16


def read_image(path: str | Path) -> NDArray[Any]:
    """One frame in grey, at the depth of the file."""
    # imread would pad a truncated JPEG with grey; imdecode refuses it.
    content = _content(path)
    # JPEG stores the BT.601 grey itself, so its colour need not be decoded.
    colours = cv2.IMREAD_GRAYSCALE if content.startswith(b"\xff\xd8") else cv2.IMREAD_ANYCOLOR
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), colours | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        image = None
    if image is None:
        raise ValueError(f"the frame {Path(path).name} is truncated or unreadable")
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image


def _content(path: str | Path) -> bytes:
    """With half the system calls of `Path.read_bytes`, after each of which threads may queue."""
    file = os.open(path, os.O_RDONLY)
    try:
        return os.read(file, os.fstat(file).st_size)
    finally:
        os.close(file)

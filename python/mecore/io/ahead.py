"""Making the next few frames in another thread, while the last few are used."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

_FRAMES_AT_ONCE = 4


@contextmanager
def made_ahead(frames: Iterator[T]) -> Iterator[Iterator[T]]:
    """The same frames. The block ends only when nothing reads their source any more."""
    with ThreadPoolExecutor(1) as maker:

        def in_batches() -> Iterator[T]:
            coming = maker.submit(list, islice(frames, _FRAMES_AT_ONCE))
            while batch := coming.result():
                coming = maker.submit(list, islice(frames, _FRAMES_AT_ONCE))
                yield from batch

        yield in_batches()

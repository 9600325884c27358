"""Spreading clips and folds with joblib: over threads, unless the caller chose another backend."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from mecore import _core
from mecore._checks import thread_count

T = TypeVar("T")
R = TypeVar("R")

_ATTEMPTS = 3
_worker = threading.local()


def spread(
    work: Callable[..., R],
    tasks: Sequence[T],
    *shared: Any,
    title: str | None = None,
    local: bool = False,
    heavy: bool = False,
) -> Iterator[tuple[int, R]]:
    """Yield (position, work(task, *shared)) as the tasks finish.

    A `title` shows a progress bar. `local` keeps work that shares memory on this machine's threads.
    `heavy` tasks run one at a time on this machine, and spread their own parts. Other calls from inside a task run in that task's thread.
    """
    if getattr(_worker, "busy", False):
        yield from ((i, work(task, *shared)) for i, task in enumerate(tasks))
        return
    if len(tasks) <= 1:
        with _single_threaded_blas():
            results = [(i, work(task, *shared)) for i, task in enumerate(tasks)]
        yield from results
        return

    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend
    from tqdm import tqdm

    threaded = local or get_active_backend(prefer="threads")[0].supports_sharedmem
    n_jobs = _core.max_threads() if threaded else -1
    waiting = dict(enumerate(tasks))
    with (
        single_threaded_libraries(),
        tqdm(
            total=len(tasks),
            desc=title,
            disable=title is None,
            leave=False,
            mininterval=0.1 if sys.stderr.isatty() else 10,
        ) as bar,
    ):
        if threaded and (heavy or n_jobs == 1):
            for i, task in waiting.items():
                yield i, work(task, *shared)
                bar.update()
            return
        for attempt in range(1, _ATTEMPTS + 1):
            parallel = Parallel(
                n_jobs,
                backend="threading" if threaded else None,
                batch_size=1,
                return_as="generator_unordered",
            )
            calls = [delayed(_run)(i, work, task, *shared) for i, task in waiting.items()]
            try:
                for i, result in parallel(calls):
                    del waiting[i]
                    bar.update()
                    yield i, result
                return
            except CancelledError:
                # A cluster cancels the tasks whose input was held by a worker that died.
                if attempt == _ATTEMPTS:
                    raise


def gather(work: Callable[..., R], tasks: Sequence[T], *shared: Any, **options: Any) -> list[R]:
    """`spread`, with the results in the order of the tasks."""
    results = dict(spread(work, tasks, *shared, **options))
    return [results[i] for i in range(len(tasks))]


@contextmanager
def openmp_threads(n_threads: int | None) -> Iterator[None]:
    """Set the calling thread's default for the core."""
    before = _core.max_threads()
    _core.set_max_threads(thread_count(n_threads) or before)
    try:
        yield
    finally:
        _core.set_max_threads(before)


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Keep the pools of BLAS and OpenCV from multiplying with our own threads."""
    with _single_threaded_blas(), _single_threaded_opencv():
        yield


def _run(position: int, work: Callable[..., R], *arguments: Any) -> tuple[int, R]:
    _worker.busy = True
    try:
        with openmp_threads(1), single_threaded_libraries():
            return position, work(*arguments)
    finally:
        _worker.busy = False


class _ProcessWide:
    """A setting of the whole process, in force while any thread is inside `with self():`."""

    def __init__(self, apply: Callable[[], Callable[[], Any]]) -> None:
        self._apply, self._lock, self._users = apply, threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._undo = self._apply()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._undo()


@lru_cache(maxsize=1)
def _blas_libraries(n_modules: int) -> Any:
    """Finding the libraries is slow, and only an import can add one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@_ProcessWide
def _single_threaded_blas() -> Callable[[], Any]:
    # This also makes results independent of the thread count: BLAS orders its sums by it.
    return _blas_libraries(len(sys.modules)).limit(limits=1).restore_original_limits


@_ProcessWide
def _single_threaded_opencv() -> Callable[[], Any]:
    import cv2

    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    return lambda: cv2.setNumThreads(before)


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Spread work over the Dask cluster whose scheduler is at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a scheduler needs Dask: pip install 'dask[distributed]'") from None
    from joblib import parallel_config

    with Client(address, timeout=10), parallel_config("dask"):
        yield

"""Spreading clips and folds with joblib: over threads, unless the caller chose another backend."""

import copy
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from mecore import _core
from mecore._checks import thread_count

T = TypeVar("T")
R = TypeVar("R")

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
    `heavy` tasks run one at a time on this machine, and spread their own parts. Any other call from
    inside a task runs in that task's thread.
    """
    in_turn = ((i, work(task, *shared)) for i, task in enumerate(tasks))
    if getattr(_worker, "busy", False):
        yield from in_turn
    elif len(tasks) <= 1:
        with _single_threaded_blas():
            yield from in_turn
    else:
        from joblib import Parallel, delayed
        from joblib.parallel import get_active_backend
        from tqdm import tqdm

        backend = get_active_backend(prefer="threads")[0]
        threaded = local or getattr(backend, "supports_sharedmem", False)
        if not threaded and hasattr(backend, "client"):
            shared = _on_cluster(backend.client, shared)
        calls = (delayed(_run)(i, work, task, *shared) for i, task in enumerate(tasks))
        with single_threaded_libraries():
            if threaded and (heavy or _core.max_threads() == 1):
                results = in_turn
            else:
                count, name = (_core.max_threads(), "threading") if threaded else (-1, None)
                results = Parallel(count, name, "generator_unordered", batch_size=1)(calls)
            pause = 0.1 if sys.stderr.isatty() else 10
            yield from tqdm(results, title, len(tasks), False, mininterval=pause, disable=not title)


def _on_cluster(client: Any, values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Send values to a Dask cluster once. Unlike scattered data, they survive a worker's death."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return tuple(client.submit(copy.copy, value, pure=False) for value in values)


def _fetched(value: Any) -> Any:
    """joblib runs tasks in this process while a cluster is down to one thread."""
    dask = sys.modules.get("distributed")
    return value.result() if dask and isinstance(value, dask.Future) else value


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
            return position, work(*map(_fetched, arguments))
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

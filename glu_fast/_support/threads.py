"""Thread pools for kernels that release the GIL. A pool lives for one call, which is safe under fork."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from numbers import Integral

from glu_serving.cores import core_count
from glu_serving.errors import GluError

_all_cores: ContextVar[int | None] = ContextVar("all_cores", default=None)  # what -1 stands for under `thread_limit`
_arrow_lock = threading.Lock()
_arrow_counts: list[int] = []  # the size that Arrow's pool had, then each limit that is in force


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise GluError(f"n_jobs must be a positive whole number, or -1 for all cores; got {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, (_all_cores.get() or core_count()) + 1 + int(n_jobs))


@contextmanager
def thread_limit(n_jobs: int | None) -> Iterator[None]:
    """Give `n_jobs` threads to everything inside that would take all cores: `thread_map`, and Arrow's own pool."""
    threads = thread_count(n_jobs)
    if threads >= thread_count(-1):
        yield
        return
    token = _all_cores.set(threads)
    try:
        with _arrow_limit(threads):
            yield
    finally:
        _all_cores.reset(token)


@contextmanager
def _arrow_limit(threads: int) -> Iterator[None]:
    """Arrow's pool is the whole process's, so the tightest limit holds until its caller leaves."""
    import pyarrow as pa

    with _arrow_lock:
        _arrow_counts[:] = [*(_arrow_counts or [pa.cpu_count()]), threads]
        pa.set_cpu_count(min(_arrow_counts))
    try:
        yield
    finally:
        with _arrow_lock:
            del _arrow_counts[_arrow_counts.index(threads, 1)]
            pa.set_cpu_count(min(_arrow_counts))
            if len(_arrow_counts) == 1:
                _arrow_counts.clear()


def thread_map[T, R](function: Callable[[T], R], items: Iterable[T], n_jobs: int | None = -1) -> Iterator[R]:
    """Yield `function(item)` in order. Only a few items are in flight, so memory is bounded and Ctrl-C is prompt."""
    threads = thread_count(n_jobs)
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        futures = (pool.submit(copy_context().run, function, item) for item in items)
        yield from results_in_order(futures, threads)
    finally:
        pool.shutdown(cancel_futures=True)


def results_in_order[R](futures: Iterable[Future[R]], threads: int) -> Iterator[R]:
    """Yield each future's result. `futures` submits work as it is read, and is read only two a thread ahead."""
    pending: deque[Future[R]] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > 2 * threads:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()

"""Thread pools for kernels that release the GIL. A pool lives for one call, which is safe under fork."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import TypeVar

from glu_serving.cores import core_count
from glu_serving.errors import GluError

T = TypeVar("T")
R = TypeVar("R")


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise GluError(f"n_jobs must be a positive whole number, or -1 for all cores; got {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, core_count() + 1 + int(n_jobs))


def thread_map(function: Callable[[T], R], items: Iterable[T], n_jobs: int | None = -1) -> Iterator[R]:
    """Yield `function(item)` in order. Only a few items are in flight, so memory is bounded and Ctrl-C is prompt."""
    threads = thread_count(n_jobs)
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from results_in_order((pool.submit(function, item) for item in items), threads)
    finally:
        pool.shutdown(cancel_futures=True)


def results_in_order(futures: Iterable[Future[R]], threads: int) -> Iterator[R]:
    """Yield each future's result. `futures` submits work as it is read, and is read only two a thread ahead."""
    pending: deque[Future[R]] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > 2 * threads:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()

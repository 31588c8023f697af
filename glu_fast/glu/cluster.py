"""The passes on Dask distributed. Every held value is a task's result, so a lost worker's share is recomputed."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from glu_serving.errors import GluError, require

from .._support.progress import track
from .._support.threads import results_in_order
from .executors import Calls, Handle

_LANE = 4  # partitions that cross the network together: a shuffle takes parts x partitions / _LANE tasks
_WAIT_SECONDS = 60


class _Held(NamedTuple):
    value: Any
    summary: Any


class ClusterExecutor:
    """Runs each call as a task of a Dask client's cluster."""

    in_memory = False

    def __init__(self, client: Any) -> None:
        self._client = client
        self.threads = sum(client.nthreads().values())

    def map(self, function: Callable[..., tuple[Any, Any]], calls: Calls, title: str) -> Iterator[tuple[Handle, Any]]:
        held = self._submit_all(_hold, function, calls)
        summaries = deque(self._client.map(_summary, held, pure=False, priority=1))
        return track(((handle, summaries.popleft().result()) for handle in held), title, len(held))

    def shuffle(self, function: Callable[..., Iterator[Any]], calls: Calls, count: int, title: str) -> list[Handle]:
        scattered = self._submit_all(_scatter, function, calls)
        partitions = []
        for first in range(0, count, _LANE):
            lane = range(first, min(first + _LANE, count))
            sent = self._client.map(_lane_of, scattered, pure=False, priority=1, lane=lane)
            joined = self._client.submit(_join, sent, pure=False)
            partitions += self._client.map(getitem, [joined] * len(lane), range(len(lane)), pure=False)
        return partitions

    def share(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        return self._client.submit(_call, function, *arguments, pure=False)

    derive = share

    def stream(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Yield `function(item)` in order, with a few results waiting at most."""
        return results_in_order((self._client.submit(function, item, pure=False) for item in items), self.threads)

    def can_write(self, folder: Path) -> bool:
        """Whether every worker sees this folder and may write in it."""
        return all(self._client.run(os.access, os.fspath(folder), os.W_OK).values())

    def _submit_all(self, wrapper: Callable[..., Any], function: Callable[..., Any], calls: Calls) -> list[Any]:
        columns = map(list, zip(*calls, strict=True))
        return self._client.map(wrapper, [function] * len(calls), *columns, key=function.__name__, pure=False)


@contextmanager
def connect(scheduler: Any) -> Iterator[ClusterExecutor]:
    """An executor for a scheduler's address, or for a Dask client, which stays open."""
    require("cluster", "distributed")
    import dask
    from distributed import Client, KilledWorker

    try:
        client = Client(scheduler, timeout=10, set_as_default=False) if isinstance(scheduler, str) else scheduler
    except OSError, ValueError:
        raise GluError(f"No Dask scheduler answers at {scheduler}. Start one with: dask scheduler") from None
    try:
        try:
            client.wait_for_workers(1, timeout=_WAIT_SECONDS)
        except TimeoutError:
            raise GluError("The scheduler has no workers. Start them with: dask worker ADDRESS") from None
        for worker, found in client.run(version, "glu-fast", on_error="return").items():
            if found != version("glu-fast"):
                raise GluError(f"The worker {worker} needs glu-fast {version('glu-fast')}, as this machine has.")
        # Merged counts travel inside tasks on purpose: scattered data would be lost with its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            yield ClusterExecutor(client)
    except KilledWorker:
        raise GluError("Workers keep dying on the same task. Give each thread 2 GB of memory or more.") from None
    finally:
        if client is not scheduler:
            client.close()


def _unwrap(argument: Any) -> Any:
    if isinstance(argument, list):
        return [_unwrap(item) for item in argument]
    return argument.value if isinstance(argument, _Held) else argument


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*map(_unwrap, arguments))


def _hold(function: Callable[..., Any], *arguments: Any) -> _Held:
    return _Held(*_call(function, *arguments))


def _summary(held: _Held) -> Any:
    return held.summary


def _scatter(function: Callable[..., Any], *arguments: Any) -> dict[int, list[Any]]:
    pieces = defaultdict(list)
    for partition, piece in _call(function, *arguments):
        pieces[partition].append(piece)
    return dict(pieces)


def _lane_of(pieces: dict[int, list[Any]], lane: range) -> list[list[Any]]:
    return [pieces.get(partition, []) for partition in lane]


def _join(lanes: list[list[list[Any]]]) -> list[list[Any]]:
    return [[piece for pieces in from_parts for piece in pieces] for from_parts in zip(*lanes, strict=True)]

"""Where the passes run, and where they leave what later passes read. The cluster's executor is in `cluster`."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .._support.progress import track
from .._support.threads import thread_count, thread_map

Handle = Any  # stands for a value that an executor holds; as an argument, alone or in a list, it becomes that value
Calls = Sequence[tuple[Any, ...]]

_SHUFFLE_FILES = 16  # a file takes one thread at a time


class Executor(Protocol):
    """Runs pure functions. Large values stay behind handles; only summaries return to the caller."""

    threads: int
    in_memory: bool  # whether a held value stays the very object that it was

    def map(self, function: Callable[..., tuple[Any, Any]], calls: Calls, title: str) -> Iterator[tuple[Handle, Any]]:
        """Call `function`, which returns a value to hold and a summary, with each tuple of arguments, in order."""

    def shuffle(self, function: Callable[..., Iterator[Any]], calls: Calls, count: int, title: str) -> list[Handle]:
        """`function` yields (partition, piece) pairs. Hold the list of pieces of each of `count` partitions."""

    def share(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        """Hold one result that many calls will read."""

    def derive(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        """`share` for a large result that is quick to make. It may be made again for each call that reads it."""


def share_value(executor: Executor, value: Any) -> Handle:
    """Hold a value of the caller's that many calls will read."""
    return executor.share(_as_it_is, value)


class LocalExecutor:
    """Threads of this process. With `spill`, held values go to a temporary file."""

    def __init__(self, n_jobs: int | None = -1, *, spill: bool = False) -> None:
        self.threads = thread_count(n_jobs)
        self.in_memory = not spill

    def map(self, function: Callable[..., tuple[Any, Any]], calls: Calls, title: str) -> Iterator[tuple[Handle, Any]]:
        hold = _as_it_is if self.in_memory else _SpillFile().write

        def call(arguments: tuple[Any, ...]) -> tuple[Handle, Any]:
            value, summary = function(*map(_load, arguments))
            return hold(value), summary

        return self._run(call, calls, title)

    def shuffle(self, function: Callable[..., Iterator[Any]], calls: Calls, count: int, title: str) -> list[Handle]:
        files = [] if self.in_memory else [_SpillFile() for _ in range(_SHUFFLE_FILES)]

        def hold(partition: int, piece: Any) -> Handle:
            return files[partition % len(files)].write(piece) if files else piece

        def call(arguments: tuple[Any, ...]) -> list[tuple[int, Handle]]:
            return [(partition, hold(partition, piece)) for partition, piece in function(*map(_load, arguments))]

        partitions: list[list[Handle]] = [[] for _ in range(count)]
        for pieces in self._run(call, calls, title):
            for partition, piece in pieces:
                partitions[partition].append(piece)
        return partitions

    def share(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        return function(*map(_load, arguments))

    def derive(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        return _Derived(function, arguments)

    def _run(self, call: Callable[[Any], Any], calls: Calls, title: str) -> Iterator[Any]:
        return track(thread_map(call, calls, max(1, min(self.threads, len(calls)))), title, len(calls))


class _SpillFile:
    """A temporary file with no name: the system frees it with its last handle, even if the process is killed."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="glu-fast-")  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.raw.close)

    def write(self, value: Any) -> _Spilled:
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        try:
            with self._lock:
                start = self._file.seek(0, 2)
                pickle.dump((outline, [buffer.raw().nbytes for buffer in buffers]), self._file)
                self._file.writelines(buffer.raw() for buffer in buffers)
                self._file.flush()
        except OSError as error:
            raise OSError(
                f"Cannot spill to {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to a folder with more room."
            ) from None
        return _Spilled(self, start)

    def read(self, start: int) -> Any:
        with self._lock:
            self._file.seek(start)
            outline, sizes = pickle.load(self._file)
            buffers = [np.empty(size, np.uint8) for size in sizes]
            for buffer in buffers:
                self._file.readinto(buffer.data)
        return pickle.loads(outline, buffers=buffers)


@dataclass(frozen=True, slots=True)
class _Spilled:
    file: _SpillFile
    start: int


@dataclass(frozen=True, slots=True)
class _Derived:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


def _as_it_is(value: Any) -> Any:
    return value


def _load(argument: Any) -> Any:
    if isinstance(argument, list):
        return [_load(item) for item in argument]
    if isinstance(argument, _Spilled):
        return argument.file.read(argument.start)
    if isinstance(argument, _Derived):
        return argument.function(*map(_load, argument.arguments))
    return argument

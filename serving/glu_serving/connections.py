"""Closing connections whose client has gone silent. uvicorn does so only between two requests."""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any, NamedTuple

from uvicorn.protocols.http.auto import AutoHTTPProtocol

HEADER_SECONDS = 10  # for a request's headers to arrive
STALL_SECONDS = 40  # without reading the answer; it is longer than the time for a body, which ends in a 408
_SWEEP_SECONDS = 1.0
_SPARE_FILES = 64  # descriptors that are not for connections
_SHARE_EVICTED = 0.125


class _Wait(NamedTuple):
    """What a connection waits for from its client. Any progress makes it a different wait."""

    request: Any
    is_answered: bool
    unsent_bytes: int


class Sweeper:
    """Makes uvicorn's connections, and closes those that wait too long for their client.

    When file descriptors run short, it closes those that have waited longest at once, to let new clients in.
    """

    def __init__(self) -> None:
        self._most = _most_open_files() - _SPARE_FILES
        self._connections: set[Any] | None = None
        self._waits: dict[Any, tuple[_Wait, float]] = {}  # with the time when each was first seen

    def __call__(self, **arguments: Any) -> asyncio.Protocol:
        if self._connections is None:
            self._connections = arguments["server_state"].connections
            self._sweep()
        if len(self._connections) >= self._most:
            self._look()
            longest_first = sorted(self._waits, key=lambda connection: self._waits[connection][1])
            for connection in longest_first[: math.ceil(self._most * _SHARE_EVICTED)]:
                self._close(connection)
        return AutoHTTPProtocol(**arguments)

    def _sweep(self) -> None:
        asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)
        self._look()
        for connection, (wait, since) in self._waits.items():
            wants_headers = wait.is_answered and not wait.unsent_bytes
            if time.monotonic() - since >= (HEADER_SECONDS if wants_headers else STALL_SECONDS):
                self._close(connection)

    def _look(self) -> None:
        now, earlier = time.monotonic(), self._waits
        self._waits = {}
        for connection in self._connections or ():
            if (wait := _wait_of(connection)) is not None:
                is_same = connection in earlier and earlier[connection][0] == wait
                self._waits[connection] = earlier[connection] if is_same else (wait, now)

    def _close(self, connection: Any) -> None:
        connection.transport.abort()  # `close` would wait for the client to read what is unsent
        if self._connections is not None:
            self._connections.discard(connection)


def _wait_of(connection: Any) -> _Wait | None:
    """None while the next move is the server's."""
    request = connection.cycle
    wait = _Wait(request, request is None or request.response_complete, connection.transport.get_write_buffer_size())
    return wait if wait.is_answered or wait.unsent_bytes or request.more_body else None


def _most_open_files() -> float:
    """The process's limit, after raising it as far as it may. The usual limit of 1,024 is far below that."""
    try:
        import resource
    except ImportError:  # Windows
        return math.inf
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    return math.inf if soft == resource.RLIM_INFINITY else soft

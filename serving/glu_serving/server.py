"""The HTTP server: one process or several, which take connections from one listening socket."""

from __future__ import annotations

import logging
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import wait
from typing import TYPE_CHECKING, Any, NamedTuple

from .app import Service  # first, because it says what to install

# isort: split
import numpy as np
import uvicorn

from .classifier import Classifier, as_classifier
from .connections import Sweeper
from .errors import GluError
from .limits import Limits
from .metrics import row_type

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

    from starlette.types import Receive, Scope, Send

_log = logging.getLogger(__name__)


class _Setup(NamedTuple):
    """What every process of a server is given."""

    model: Classifier
    api_key: str | None
    limits: Limits
    metrics: Any  # a buffer with a row for each process


def serve(
    model: Classifier | str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    api_key: str | None = None,
    limits: Limits | None = None,
    workers: int = 1,
) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests that were accepted and return.

    `workers` is the number of processes, each with its own copy of the model and its `threads`. With more than one,
    a script must call this under `if __name__ == "__main__":`, as `multiprocessing` requires.
    """
    if not isinstance(workers, int) or workers < 1:
        raise GluError(f"workers must be a whole number of 1 or more; got {workers!r}.")
    model = as_classifier(model)
    size = workers * row_type(len(model.labels)).itemsize
    metrics = bytearray(size) if workers == 1 else multiprocessing.RawArray("B", size)
    setup = _Setup(model, api_key, limits or Limits(), metrics)
    server = _server(setup, 0)
    with _listen(host, port) as listener, _stopped_by_signals(server), _helpers(setup, listener, workers) as helpers:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        device = model.device + (f" with {workers} workers" if helpers else "")
        _log.info("Serving %s on %s at %s (API documentation at %s/docs)", model.precision, device, url, url)
        _stop_with(server, helpers)
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    if not host:
        raise GluError("The host is empty. To listen on every network interface, give 0.0.0.0.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise GluError(f"Cannot listen on {host}, port {port}: {error}. Change --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _server(setup: _Setup, worker: int) -> uvicorn.Server:
    rows = np.frombuffer(setup.metrics, row_type(len(setup.model.labels)))
    service = Service(setup.model, setup.api_key, setup.limits, rows, worker)
    routes = service.application()

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        is_prediction = scope.get("path") == "/predict" and scope.get("method") == "POST"
        await (service if is_prediction else routes)(scope, receive, send)

    config = uvicorn.Config(
        app,
        http=Sweeper(),  # type: ignore[arg-type]
        ws="none",
        log_level="warning",
        access_log=False,  # a client may put a text in the URL
        proxy_headers=False,
        server_header=False,
    )
    return uvicorn.Server(config)


@contextmanager
def _stopped_by_signals(server: uvicorn.Server) -> Iterator[None]:
    """uvicorn raises the signal again after a clean shutdown, which would turn that into a failure."""
    stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {stop: signal.signal(stop, lambda *_: setattr(server, "should_exit", True)) for stop in stops}
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)


def _stop_with(server: uvicorn.Server, processes: Sequence[BaseProcess | None]) -> None:
    """Shut the server down as soon as one of these processes ends."""

    def watch() -> None:
        wait([process.sentinel for process in processes if process])
        server.should_exit = True

    if processes:
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _helpers(setup: _Setup, listener: socket.socket, workers: int) -> Iterator[list[BaseProcess]]:
    """The workers besides this process, once all are ready. They start afresh, since CUDA does not survive a fork."""
    context = multiprocessing.get_context("spawn")
    processes: list[BaseProcess] = []
    pipes = []
    try:
        for worker in range(1, workers):
            pipe, child_end = context.Pipe(duplex=False)
            process = context.Process(target=_help, args=(setup, listener, worker, child_end), daemon=True)
            process.start()
            processes.append(process)
            pipes.append(pipe)
            child_end.close()
        for pipe in pipes:
            with pipe:
                pipe.recv()
    except EOFError, BrokenPipeError:
        raise GluError("A worker did not start. If memory is short, lower --workers.") from None
    else:
        yield processes
    finally:
        statuses = [process.exitcode for process in processes]
        for helper in processes:
            helper.terminate()  # SIGTERM, on which it finishes its requests
        for helper in processes:
            helper.join()
    if failed := [status for status in statuses if status]:
        raise GluError(f"A worker ended with status {failed[0]}, so the server has stopped.")


def _help(setup: _Setup, listener: socket.socket, worker: int, ready: Any) -> None:
    server = _server(setup, worker)
    with _stopped_by_signals(server):
        _stop_with(server, [multiprocessing.parent_process()])
        server.config.load()
        ready.send(True)
        server.run([listener])

"""Ctrl-C and SIGTERM that no library can swallow."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def remembered_interrupts() -> Iterator[Callable[[], None]]:
    """Yield a function that raises again what a signal has raised since.

    PyTorch imports modules as training starts, and some of them catch every exception.
    """
    raised: list[BaseException] = []
    stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers: dict[int, Any] = {stop: signal.getsignal(stop) for stop in stops if callable(signal.getsignal(stop))}

    def remember(number: int, frame: Any) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as error:
            raised.append(error)
            raise

    def raise_again() -> None:
        if raised:
            raise raised[0]

    for stop in handlers:
        signal.signal(stop, remember)
    try:
        yield raise_again
    except Exception:  # an import that was cut short fails in a way of its own
        raise_again()
        raise
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)

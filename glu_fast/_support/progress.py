"""A progress bar on standard error, for work that turns out to be long."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator

_QUIET_SECONDS = 1.0


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`; after a second, show a bar if the `glu_fast` logger is at INFO and writes to a terminal."""
    iterator = iter(items)
    visible = logging.getLogger("glu_fast").isEnabledFor(logging.INFO) and sys.stderr.isatty()
    started = time.monotonic()
    for done, item in enumerate(iterator, 1):
        yield item
        if visible and time.monotonic() - started > _QUIET_SECONDS:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
                task = bar.add_task(escape(description), total=total, completed=done)
                for item in iterator:
                    yield item
                    bar.advance(task)

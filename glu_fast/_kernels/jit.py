"""The one way kernels are compiled: lazily, without the GIL, and cached where a folder is writable."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Decorate a kernel, as `@kernel` or with `numba.njit` options, as `@kernel(inline="always")`."""
    if function is None:
        return functools.partial(kernel, **options)
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        logging.getLogger(__name__).debug("No writable cache folder for %s; set NUMBA_CACHE_DIR", function.__name__)
    return compiled


class _CompileNotice(event.Listener):
    """Explains the wait, once, when one of our kernels is not in the cache."""

    said = False

    def on_start(self, happening: event.Event) -> None:
        if not self.said and happening.data["dispatcher"].py_func.__module__.startswith("glu_fast."):
            self.said = True
            logging.getLogger(__name__).info("Compiling kernels for this machine; later runs skip this step.")

    def on_end(self, happening: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())

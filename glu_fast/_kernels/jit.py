"""The one way kernels are compiled: lazily, without the GIL, and cached where a folder is writable."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Decorate a kernel, as `@kernel` or with `numba.njit` options, as `@kernel(inline="always")`."""
    if function is None:
        return functools.partial(kernel, **options)
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    try:
        compiled._cache = _QuickCache(function)
    except RuntimeError:
        logging.getLogger(__name__).debug("No writable cache folder for %s; set NUMBA_CACHE_DIR", function.__name__)
    return compiled


class _QuickCache(FunctionCache):
    """Numba's cache, except that loading a kernel does not first import the whole compiler.

    Those imports take longer than resampling 100,000 rows. Compiled code needs only the runtime, and the compiler
    loads what it needs by itself when a kernel is not in the cache.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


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

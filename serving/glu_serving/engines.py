"""From windows to logits: how the work is batched and spread on a CPU and on a GPU."""

import logging
import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import numpy as np

from . import runtime
from .bundle import Bundle
from .cores import core_count
from .errors import GluError
from .windows import Windows

_FEW_BATCHES = 4  # fewer run one after another, each on several threads; more run side by side, each on one
_MOST_THREADS_A_BATCH = 8
_LONG_JOB = 100  # batches; beside so many, opening a session again costs little


class Scoring:
    """Batches that the caller and some helper threads take one by one. So no caller waits for another's work."""

    def __init__(
        self, run: Callable[[np.ndarray], np.ndarray], batches: list[np.ndarray], shape: tuple[int, int]
    ) -> None:
        self._run, self._batches, self._remaining = run, batches, iter(batches)
        self._logits = np.empty(shape, np.float32)
        self._helpers: list[Future[None]] = []

    def share(self, pool: ThreadPoolExecutor, helpers: int) -> None:
        """Let threads of `pool` begin."""
        with suppress(RuntimeError):  # pools take no work once the main thread has ended
            self._helpers.extend(pool.submit(self._work) for _ in range(helpers))

    def finish(self) -> np.ndarray:
        """Do what is left, and return the logits."""
        self._work()
        for helper in self._helpers:
            if not helper.cancel():
                helper.result()
        return self._logits

    def abandon(self) -> None:
        """Make the helpers stop after their current batch."""
        self._batches.clear()

    def _work(self) -> None:
        for rows in self._remaining:
            self._logits[rows] = self._run(rows)


class Engine(ABC):
    """Runs a bundle's graph. It is thread-safe."""

    device: str
    batch_tokens: int

    def __init__(self, bundle: Bundle, inputs: list[Any], threads: int) -> None:
        self.threads = threads
        self._bundle = bundle
        self._inputs = [entry.name for entry in inputs]
        self._pools: dict[int, ThreadPoolExecutor] = {}  # by process, because threads do not survive a fork
        try:  # CUDA's libraries load, or fail to, on the first call
            trial = self._run(
                {name: np.full((1, 2), name == "attention_mask", np.int64) for name in self._inputs}, True
            )
        except Exception as error:
            raise GluError(f"The model does not run: {runtime.one_line(error)}") from None
        if (scores := trial.shape[1]) != (labels := len(bundle.manifest.labels)):
            raise GluError(f"The bundle is damaged: its model gives {scores} scores, but it names {labels} labels.")

    def start(self, windows: Windows) -> Scoring:
        """Begin computing each window's logits."""
        # Padding changes the order of a sum, hence its last bit. Rounding to int8 would turn that into a whole step.
        batches = list(windows.batches(self.batch_tokens, padding=self._bundle.precision != "int8"))
        few = len(batches) < _FEW_BATCHES

        def run(rows: np.ndarray) -> np.ndarray:
            padded = windows.padded(rows)
            return self._run({name: padded[name] for name in self._inputs}, few)

        job = Scoring(run, batches, (len(windows), len(self._bundle.manifest.labels)))
        if not few:
            pool = self._pools.get(os.getpid()) or self._pools.setdefault(os.getpid(), ThreadPoolExecutor(self.threads))
            job.share(pool, min(self.threads, len(batches)) - 1)
        return job

    def run_alone(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        """The logits of one batch of token arrays, computed at once."""
        return self._run(inputs, True)

    @abstractmethod
    def _run(self, inputs: dict[str, np.ndarray], few: bool) -> np.ndarray: ...


class CpuEngine(Engine):
    """A lone batch gets several threads, for latency. Otherwise each gets one, so that none waits for another."""

    device = "cpu"
    batch_tokens = 512  # enough to pay for reading the weights, and few enough to stay in the cache

    def __init__(self, bundle: Bundle, threads: int, batch_tokens: int | None = None) -> None:
        self.batch_tokens = batch_tokens or self.batch_tokens
        self._wide = 1 if batch_tokens else min(threads, _MOST_THREADS_A_BATCH)  # a small model gains nothing
        self._sessions = {self._wide: runtime.cpu_session(bundle, self._wide)}  # by threads; others are made on demand
        self._running = 0
        self._lock = threading.Lock()
        super().__init__(bundle, self._sessions[self._wide].get_inputs(), threads)
        _cpu_engines.add(self)

    def start(self, windows: Windows) -> Scoring:
        if len(windows.ids) > _LONG_JOB * self.batch_tokens:  # each session has its own copy of the dense layers
            self.close_threaded_session()
            self._session(1)  # in this thread, which can reuse the memory just freed
        return super().start(windows)

    def close_threaded_session(self) -> None:
        """Free the session for lone batches, until the next of them."""
        if self._wide > 1:
            self._sessions.pop(self._wide, None)

    def _session(self, threads: int) -> Any:
        with self._lock:
            session = self._sessions.get(threads)
            if session is None:
                session = self._sessions[threads] = runtime.cpu_session(self._bundle, threads)
            return session

    def _run(self, inputs: dict[str, np.ndarray], few: bool) -> np.ndarray:
        with self._lock:
            threads = self._wide if few and not self._running else 1
            self._running += 1
        try:
            return self._session(threads).run(None, inputs)[0]
        finally:
            with self._lock:
                self._running -= 1


def _close_threaded_sessions() -> None:
    """A forked child, such as a gunicorn worker, would inherit them without their threads, and hang at its exit."""
    for engine in list(_cpu_engines):
        engine.close_threaded_session()


_cpu_engines: WeakSet[CpuEngine] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_threaded_sessions)


class CudaEngine(Engine):
    """Large batches, bound to the device. A second thread prepares a batch while the first one's runs."""

    batch_tokens = 16_384

    def __init__(self, bundle: Bundle, device: str) -> None:
        """`device` is "cuda" for the first GPU, or has a GPU's number, as in "cuda:1"."""
        self.device = device
        self._session = runtime.cuda_session(bundle, int(device.partition(":")[2] or 0))
        super().__init__(bundle, self._session.get_inputs(), threads=2)

    def start(self, windows: Windows) -> Scoring:
        try:
            runtime.check_not_forked()
        except GluError as error:
            raise GluError(f"CUDA cannot be used: {error}") from None
        return super().start(windows)

    def _run(self, inputs: dict[str, np.ndarray], few: bool) -> np.ndarray:
        binding = self._session.io_binding()
        for name, values in inputs.items():
            binding.bind_cpu_input(name, values)
        binding.bind_output("logits")
        self._session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()[0]


def open_engine(bundle: Bundle, device: str, threads: int | None, batch_tokens: int | None = None) -> Engine:
    """The engine for `device`: "cpu", "cuda", "cuda:N" for the GPU of that number, or "auto" for CUDA where it works.

    `batch_tokens` is the size of a batch on the CPU, for a model that is much smaller than a transformer.
    """
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,3})?", device):
        raise GluError(f"The device must be auto, cpu, cuda, or a numbered GPU such as cuda:1; got {device!r}.")
    if threads is None:
        threads = core_count()
    if not isinstance(threads, int) or threads < 1:
        raise GluError(f"threads must be a whole number of 1 or more; got {threads!r}.")
    if device.startswith("cuda"):
        try:
            return CudaEngine(bundle, device)
        except GluError as error:
            raise GluError(f"CUDA cannot be used: {error}") from None
    if device == "auto" and runtime.has_cuda_build() and bundle.precision != "int8":
        try:
            return CudaEngine(bundle, "cuda")
        except GluError as error:
            logging.getLogger(__name__).warning("Running on the CPU, because CUDA cannot be used: %s", error)
    return CpuEngine(bundle, threads, batch_tokens)

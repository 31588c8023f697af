"""Batching across requests. No request waits for a batch to fill: batches form while the workers are busy."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from .inputs import Text

_BATCH_COST = 32
_CHARACTERS_A_COST = 500


class Overloaded(Exception):
    """The queue has no room for a request."""


class _Request(NamedTuple):
    texts: list[Text]
    cost: int
    answer: asyncio.Future[np.ndarray]


class Batcher:
    """Scores the texts of an event loop's requests on worker threads.

    A text costs 1, and 1 more for every 500 characters, so that `max_queue` bounds both memory and waiting time.
    """

    def __init__(self, score: Callable[[list[Text]], np.ndarray], workers: int, max_queue: int) -> None:
        self.queued = 0  # the cost of the requests that wait
        self._score = score
        self._max_queue = max_queue
        self._waiting: deque[_Request] = deque()
        self._idle = workers
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(workers)

    @property
    def full(self) -> bool:
        """Whether even the smallest request would be refused."""
        return self.queued >= self._max_queue

    def submit(self, texts: list[Text]) -> asyncio.Future[np.ndarray]:
        """Queue texts, or raise `Overloaded`. An empty queue takes a request of any size."""
        characters = sum(len(text) if isinstance(text, str) else len(text[0]) + len(text[1]) for text in texts)
        loop = asyncio.get_running_loop()
        request = _Request(texts, len(texts) + characters // _CHARACTERS_A_COST, loop.create_future())
        with self._lock:
            if self._waiting and self.queued + request.cost > self._max_queue:
                raise Overloaded
            self._waiting.append(request)
            self.queued += request.cost
            if self._idle:
                self._idle -= 1
                self._pool.submit(self._work)
        return request.answer

    def _work(self) -> None:
        while batch := self._next_batch():
            batch[0].answer.get_loop().call_soon_threadsafe(_deliver, batch, self._outcomes(batch))

    def _next_batch(self) -> list[_Request]:
        batch: list[_Request] = []
        cost = 0
        with self._lock:
            while self._waiting and (not batch or cost + self._waiting[0].cost <= _BATCH_COST):
                batch.append(self._waiting.popleft())
                cost += batch[-1].cost
            self.queued -= cost
            self._idle += not batch
        return batch

    def _outcomes(self, batch: list[_Request]) -> list[np.ndarray | Exception]:
        """Each request's scores. A batch that fails is tried again request by request, so that only the cause fails."""
        try:
            scores = self._score([text for request in batch for text in request.texts])
        except BaseException as error:  # a panic in the tokenizer is no Exception
            if len(batch) == 1:
                return [RuntimeError(type(error).__name__)]  # its message might quote a text
            return [outcome for request in batch for outcome in self._outcomes([request])]
        ends = np.cumsum([len(request.texts) for request in batch]).tolist()
        return [scores[end - len(request.texts) : end] for request, end in zip(batch, ends, strict=True)]


def _deliver(batch: list[_Request], outcomes: list[np.ndarray | Exception]) -> None:
    for request, outcome in zip(batch, outcomes, strict=True):
        if request.answer.cancelled():
            continue
        if isinstance(outcome, Exception):
            request.answer.set_exception(outcome)
        else:
            request.answer.set_result(outcome)

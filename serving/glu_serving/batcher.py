"""Batching across requests. No request waits for a batch to fill: batches form while the workers are busy.

Requests of like size share a lane, and each lane has its own queue and threads. So a short request never waits for
a long one to end, or for its place in the queue: the two share the cores.
"""

from __future__ import annotations

import asyncio
import threading
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .decisions import decide
from .drift import Monitor, Tally
from .inputs import Text, characters, chunks

if TYPE_CHECKING:
    from .classifier import Classifier, PendingScores

# A request's size is its characters, plus some for each text and for each of its scores.
_LANE_FLOORS = (0, 512, 2048, 8192, 32_768, 131_072)  # a lane takes the sizes above its floor, up to the next
_TEXT_SIZE = 8
_SCORES_A_CHARACTER = 20
_CHARACTERS_A_COST = 500
_CHEAP_LANES = 2  # where a cheap model's batch takes less time than handing it to a thread


class Overloaded(Exception):
    """The queue has no room for a request."""


class Abandoned(Exception):
    """The client left before its texts were scored."""


class ModelFailure(Exception):
    """Scoring raised `cause`, whose message might quote a text."""

    def __init__(self, cause: BaseException) -> None:
        self.cause = cause


class Scored(NamedTuple):
    scores: np.ndarray  # texts x labels
    chosen: np.ndarray  # whether each label applies


@dataclass(eq=False)
class Lane:
    idle: int  # workers that may still be started
    on_loop: bool  # whether its work is done in the event loop itself
    waiting: deque[Job] = field(default_factory=deque)
    queued: int = 0  # the cost of the jobs that wait for a worker, or for their client to read a long answer


@dataclass(eq=False, slots=True)
class Job:
    """One request's texts."""

    texts: list[Text]
    size: int
    cost: int
    lane: Lane
    answer: asyncio.Future[Scored]
    running: PendingScores | None = None  # set while it has a batch to itself


class Batcher:
    """Scores the texts of an event loop's requests.

    A text costs 1, and 1 more for every 500 characters or 10,000 labels, so that `max_queue` bounds both memory and
    waiting time. `on_batch` gets each batch's tally, in the event loop, and `on_queue` each new total of costs.
    """

    def __init__(
        self,
        model: Classifier,
        monitor: Monitor,
        max_queue: int,
        on_batch: Callable[[Tally], None],
        on_queue: Callable[[int], None],
    ) -> None:
        self._model, self._monitor, self._max_queue = model, monitor, max_queue
        self._on_batch, self._on_queue = on_batch, on_queue
        self._lanes = [_lane(model, number) for number in range(len(_LANE_FLOORS))]
        self._queued = 0
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(sum(lane.idle for lane in self._lanes))

    def submit(self, texts: list[Text]) -> Job:
        """Queue texts, or raise `Overloaded`. Longer lanes' jobs do not count, and an empty queue takes any size."""
        load = characters(texts, self._model.manifest.pair)
        load += len(texts) * len(self._model.labels) // _SCORES_A_CHARACTER
        size = load + _TEXT_SIZE * len(texts)
        number = bisect_left(_LANE_FLOORS, size) - 1
        lane, loop = self._lanes[number], asyncio.get_running_loop()
        job = Job(texts, size, len(texts) + load // _CHARACTERS_A_COST, lane, loop.create_future())
        with self._lock:
            if self._queued + job.cost > self._max_queue:
                ahead = sum(other.queued for other in self._lanes[: number + 1])
                if ahead and ahead + job.cost > self._max_queue:
                    raise Overloaded
            lane.waiting.append(job)
            self._count(lane, job.cost)
            if lane.idle:
                lane.idle -= 1
                if lane.on_loop:
                    loop.call_soon(self._work, lane, loop.call_soon)
                else:
                    self._pool.submit(self._work, lane, loop.call_soon_threadsafe)
        return job

    def abandon(self, job: Job) -> None:
        """Stop working on a job whose answer no one will read."""
        if not job.answer.done():
            job.answer.set_exception(Abandoned())
        with self._lock:
            if job in job.lane.waiting:
                job.lane.waiting.remove(job)
                self._count(job.lane, -job.cost)
        if (running := job.running) is not None:
            running.abandon()

    @contextmanager
    def holding(self, job: Job) -> Iterator[None]:
        """Count a job as waiting while its scores are kept for a long answer."""
        with self._lock:
            self._count(job.lane, job.cost)
        try:
            yield
        finally:
            with self._lock:
                self._count(job.lane, -job.cost)

    def _count(self, lane: Lane, cost: int) -> None:
        lane.queued += cost
        self._queued += cost
        self._on_queue(self._queued)

    def _work(self, lane: Lane, call_in_loop: Callable[..., object]) -> None:
        while batch := self._next_batch(lane):
            self._run(batch, call_in_loop)

    def _next_batch(self, lane: Lane) -> list[Job]:
        batch: list[Job] = []
        room = self._model.batch_characters
        with self._lock:
            while lane.waiting and (not batch or lane.waiting[0].size <= room):
                batch.append(lane.waiting.popleft())
                room -= batch[-1].size
            if batch:
                self._count(lane, -sum(job.cost for job in batch))
            else:
                lane.idle += 1
        return batch

    def _run(self, batch: list[Job], call_in_loop: Callable[..., object]) -> None:
        """A batch that fails is tried again job by job, so that only the cause fails."""
        manifest = self._model.manifest
        texts = [text for job in batch for text in job.texts]
        try:
            scores = self._scores(texts, batch[0] if len(batch) == 1 else None)
            chosen = decide(scores, self._model.thresholds, manifest.task, manifest.aspects)
            tally = self._monitor.measure(texts, scores, chosen.nonzero()[1])
        except BaseException as error:  # a panic in the tokenizer is no Exception
            if len(batch) == 1:
                call_in_loop(_fail, batch[0], error)
            else:
                for job in batch:
                    self._run([job], call_in_loop)
        else:
            call_in_loop(self._deliver, batch, Scored(scores, chosen), tally)

    def _scores(self, texts: list[Text], lone_job: Job | None) -> np.ndarray:
        if lone_job is None:
            return self._model.start(texts).finish()
        found = []
        for chunk in chunks(texts, self._model.manifest.pair, len(self._model.labels)):
            lone_job.running = pending = self._model.start(chunk)
            if lone_job.answer.done():  # the client left while the texts were being tokenised
                pending.abandon()
                raise Abandoned
            found.append(pending.finish())
            lone_job.running = None
        if lone_job.answer.done():
            raise Abandoned
        return found[0] if len(found) == 1 else np.concatenate(found)

    def _deliver(self, batch: list[Job], scored: Scored, tally: Tally) -> None:
        self._on_batch(tally)
        start = 0
        for job in batch:
            rows = slice(start, start + len(job.texts))
            if not job.answer.done():
                job.answer.set_result(Scored(scored.scores[rows], scored.chosen[rows]))
            start = rows.stop


def _lane(model: Classifier, number: int) -> Lane:
    """The model spreads a job of several batches over the cores itself, so a lane of long jobs needs few threads."""
    if model.cheap:
        return Lane(1, on_loop=number < _CHEAP_LANES)
    batches_a_job = max(1, _LANE_FLOORS[number] // model.batch_characters)
    return Lane(max(1, model.threads // batches_a_job), on_loop=False)


def _fail(job: Job, error: BaseException) -> None:
    if not job.answer.done():
        job.answer.set_exception(ModelFailure(error))

"""What the server counts, and /metrics. Each process writes its own row of one shared array, and any can read all."""

import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from prometheus_client import Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from .drift import Monitor, Tally
from .protocol import CLIENT_LEFT, ERROR_TYPES

_STATUSES = (200, *ERROR_TYPES, CLIENT_LEFT)
_SECONDS = (*(step * 10.0**power for power in range(-3, 2) for step in (1, 2.5, 5)), np.inf)
_BATCH_TEXTS = (*(2**power for power in range(13)), np.inf)
_RECENT_TEXTS = 5000  # drift is judged on a process's last texts: between this many and twice as many


def row_type(n_labels: int) -> np.dtype[Any]:
    """One process's figures."""
    tally = len(Tally.empty(n_labels).sums)
    sizes = {
        "pid": 1,
        "queued": 1,
        "requests": len(_STATUSES),
        "seconds": len(_SECONDS) + 1,  # a histogram: the count in each bucket, then the sum
        "batches": len(_BATCH_TEXTS) + 1,
        "tally": tally,
        "newer_mark": tally,  # what the tally was at two earlier times
        "older_mark": tally,
    }
    return np.dtype([(name, np.float64, (size,)) for name, size in sizes.items()])


class Metrics:
    """Writes the row `worker` of `rows`, and is a Prometheus collector of their sums."""

    def __init__(self, rows: np.ndarray, worker: int, labels: Sequence[str], monitor: Monitor) -> None:
        self._rows, self._labels, self._monitor = rows, labels, monitor
        own = rows[worker]
        own["pid"][0] = os.getpid()
        self._is_alone = len(rows) == 1
        # One number of a memoryview changes in half the time that one of an array takes.
        self._queued, self._requests = memoryview(own["queued"]), memoryview(own["requests"])
        self._seconds, self._batches = memoryview(own["seconds"]), memoryview(own["batches"])
        self._tally, self._newer_mark, self._older_mark = own["tally"], own["newer_mark"], own["older_mark"]
        self._texts_since_mark = 0

    def count_request(self, status: int, seconds: float) -> None:
        self._requests[_STATUSES.index(status)] += 1
        if status == 200:
            _observe(self._seconds, _SECONDS, seconds)

    def count_batch(self, tally: Tally) -> None:
        _observe(self._batches, _BATCH_TEXTS, tally.texts)
        self._tally += tally.sums
        self._texts_since_mark += tally.texts
        if self._texts_since_mark >= _RECENT_TEXTS:
            self._older_mark[:] = self._newer_mark
            self._newer_mark[:] = self._tally
            self._texts_since_mark = 0

    def set_queued(self, cost: int) -> None:
        self._queued[0] = cost

    def collect(self) -> Iterator[Metric]:
        total = {name: self._rows[name].sum(axis=0) for name in self._rows.dtype.names or ()}
        requests = CounterMetricFamily("glu_requests", "Requests to /predict.", labels=["status"])
        for status, count in zip(_STATUSES, total["requests"], strict=True):
            requests.add_metric([str(status)], count)
        yield requests
        yield _histogram("glu_request_seconds", "Time to answer a request that succeeds.", _SECONDS, total["seconds"])
        yield _histogram("glu_batch_texts", "Texts in a batch.", _BATCH_TEXTS, total["batches"])
        yield GaugeMetricFamily("glu_queued_texts", "Texts that wait.", total["queued"][0])
        yield from self._label_counts(Tally(total["tally"]))
        yield from self._drift(Tally(total["tally"] - total["older_mark"]))
        yield from _processes([os.getpid()] if self._is_alone else self._rows["pid"][:, 0].astype(int).tolist())

    def _label_counts(self, tally: Tally) -> Iterator[Metric]:
        yield CounterMetricFamily("glu_texts", "Texts that were scored.", tally.texts)
        counts = CounterMetricFamily("glu_labelled_texts", "Texts that got each label.", labels=["label"])
        for label, count in zip(self._labels, tally.labels.tolist(), strict=True):
            if count or len(self._labels) <= 1000:  # a series for each of 50,000 labels would burden Prometheus
                counts.add_metric([label], count)
        yield counts

    def _drift(self, recent: Tally) -> Iterator[Metric]:
        drift = self._monitor.compare(recent)
        observed = GaugeMetricFamily("glu_signal", "A figure of the recent texts.", labels=["signal"])
        expected = GaugeMetricFamily("glu_signal_expected", "That figure of the validation rows.", labels=["signal"])
        drifted = GaugeMetricFamily("glu_drift", "1 if recent texts are unlike the validation rows.", labels=["signal"])
        for figure in drift.signals:
            observed.add_metric([figure.name], figure.observed)
            expected.add_metric([figure.name], figure.expected or 0)
            drifted.add_metric([figure.name], figure.drifted)
        rates = GaugeMetricFamily("glu_label_rate_expected", "Its share of the validation rows.", labels=["label"])
        for figure in drift.labels:
            if figure.expected is not None:
                rates.add_metric([figure.name], figure.expected)
        if rates.samples:
            drifted.add_metric(["labels"], any(figure.drifted for figure in drift.labels))
        yield from (observed, expected, drifted, rates)


def _observe(histogram: Any, bounds: Sequence[float], value: float) -> None:
    histogram[bisect_left(bounds, value)] += 1
    histogram[-1] += value


def _histogram(name: str, description: str, bounds: Sequence[float], histogram: np.ndarray) -> Metric:
    buckets = list(zip(map(floatToGoString, bounds), histogram[:-1].cumsum().tolist(), strict=True))
    return HistogramMetricFamily(name, description, buckets, histogram[-1])


def _processes(pids: list[int]) -> Iterator[Metric]:
    """The usual process_ metrics, added up. The start time is that of the first process."""
    each_process = [ProcessCollector(pid=lambda pid=pid: pid, registry=None).collect() for pid in pids]  # type: ignore[misc]
    for first, *others in zip(*filter(None, each_process), strict=False):
        if first.name != "process_start_time_seconds":
            total = sum(metric.samples[0].value for metric in (first, *others))
            first.samples[0] = first.samples[0]._replace(value=total)
        yield first

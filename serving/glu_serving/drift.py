"""Noticing when texts are unlike those that a model was validated on.

A profile describes the validation rows in a few figures. A `Monitor` takes the same figures of new texts, as a
`Tally` of sums that can be added across chunks and processes, and compares the two.
"""

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .cleaning import Recipe
from .decisions import decide
from .inputs import Text, rows_at_once
from .manifest import Manifest
from .words import WORD

# What is measured of each text:
# - length: the logarithm of its number of characters;
# - unfamiliar: the share of its words that were not common in the validation rows;
# - doubt: how far its least certain score is from 0 or 1, which is 0.5 at most.
SIGNALS = ("length", "unfamiliar", "doubt")
_TEXTS, _WEIGHTS, _SQUARED_WEIGHTS, _FIRST_SIGNAL = range(4)  # places in a tally
_FIRST_LABEL = _FIRST_SIGNAL + len(SIGNALS)

# A figure has drifted when it has moved by this much, and then by `_STANDARD_ERRORS` more than chance explains.
_LEAST_SHIFTS = {"length": math.log(1.35), "unfamiliar": 0.06, "doubt": 0.06, "labels": 0.1}
_STANDARD_ERRORS = 3.5
_FEWEST_TEXTS = 20  # with fewer on either side, nothing is judged

_MOST_LABELS = 200  # in a profile
_MOST_PROFILED_TEXTS = 20_000
_MOST_CHARACTERS = 2000  # of a text, in which words are looked up
_WORD_HASHES = 2**16  # so few that many words share each one
_MOST_FAMILIAR_WORDS = 2000
_FEWEST_USES = 3  # a word is familiar only if this many different texts use it
_TEXTS_A_STRIDE = 512  # signals are measured on every text at first, on every second after this many, and so on
_LONGEST_STRIDE = 61


def profile(texts: Sequence[Text], scores: np.ndarray, manifest: Manifest) -> dict[str, Any]:
    """Figures of validation texts and their scores (texts x labels), as JSON values that hold no text."""
    step = max(1, math.ceil(len(texts) / _MOST_PROFILED_TEXTS))
    sample = _as_read(texts[::step], _recipe_of(manifest))
    words = list(map(_word_hashes, sample))
    uses = np.zeros(_WORD_HASHES, np.int64)
    for hashes in dict(zip(sample, words, strict=True)).values():
        uses[hashes] += 1
    least_uses = max(_FEWEST_USES, np.sort(uses)[-_MOST_FAMILIAR_WORDS - 1] + 1)
    # A text's own use of a word must not make the word familiar to it, as a new text's use cannot.
    values = _signals(sample, words, (uses > least_uses).tobytes(), scores[::step])
    counts = np.zeros(len(manifest.labels), np.int64)
    rows = rows_at_once(len(manifest.labels))
    for start in range(0, len(scores), rows):
        counts += decide(scores[start : start + rows], manifest.thresholds, manifest.task, manifest.aspects).sum(axis=0)
    return {
        "texts": len(texts),
        "measured": len(sample),
        "signals": {
            name: {"mean": float(column.mean()), "deviation": float(column.std())}
            for name, column in zip(SIGNALS, values.T, strict=True)
            if len(column)
        },
        "labels": {
            manifest.labels[column]: {"texts": int(counts[column]), "threshold": manifest.thresholds[column]}
            for column in (-counts).argsort(kind="stable")[:_MOST_LABELS].tolist()
        },
        "familiar": base64.b64encode(zlib.compress(np.packbits(uses >= least_uses).tobytes(), 9)).decode(),
    }


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums over some texts, in one array, so that tallies are simple to add, store and share between processes.

    Signals are measured on a sample, in which a text weighs as much as the texts that it stands for.
    """

    sums: np.ndarray

    @classmethod
    def empty(cls, n_labels: int) -> Tally:
        return cls(np.zeros(_FIRST_LABEL + n_labels))

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.sums + other.sums)

    @property
    def texts(self) -> int:
        return int(self.sums[_TEXTS])

    @property
    def labels(self) -> np.ndarray:
        """How many texts got each label."""
        return self.sums[_FIRST_LABEL:]

    @property
    def sample_size(self) -> float:
        """How many texts of equal weight the sample is worth."""
        return float(self.sums[_WEIGHTS] ** 2 / max(1, self.sums[_SQUARED_WEIGHTS]))

    def mean(self, signal: str) -> float:
        return float(self.sums[_FIRST_SIGNAL + SIGNALS.index(signal)] / self.sums[_WEIGHTS])


class Figure(NamedTuple):
    """One figure of the new texts beside that of the validation rows."""

    name: str  # of a signal or of a label
    observed: float
    expected: float | None  # None if the profile does not have it
    drifted: bool


class Drift(NamedTuple):
    """How some texts compare with a model's validation rows."""

    signals: list[Figure]  # the typical length in characters, the share of unfamiliar words, and the mean doubt
    labels: list[Figure]  # the share of texts that got each label, the most frequent first

    @property
    def warning(self) -> str | None:
        """A sentence on how the texts are unlike the validation rows, or None if they are alike."""
        findings = [_SENTENCES[figure.name].format_map(figure._asdict()) for figure in self.signals if figure.drifted]
        if shifted := [figure for figure in self.labels if figure.drifted]:
            largest = max(shifted, key=lambda figure: abs(figure.observed - (figure.expected or 0)))
            findings.append(_SENTENCES["labels"].format_map(largest._asdict()))
        if not findings:
            return None
        return (
            f"These texts are unlike the model's training data: {'; '.join(findings)}. "
            "Check a sample of their labels before you rely on them."
        )


_SENTENCES = {
    "length": "a typical one has {observed:,.0f} characters, against {expected:,.0f}",
    "unfamiliar": "{observed:.0%} of their words are unfamiliar, against {expected:.0%}",
    "doubt": "the model is less sure of them, with a doubt of {observed:.2f} against {expected:.2f}",
    "labels": "{observed:.0%} of them get the label {name!r}, against {expected:.0%}",
}


class Monitor:
    """Measures texts as a model labels them, and compares them with its profile. Without one it only counts labels."""

    def __init__(self, manifest: Manifest, profile: dict[str, Any] | None) -> None:
        self._manifest = manifest
        self._profile = profile if profile and profile.get("texts") else None
        self._seen = 0
        if self._profile is not None:
            bits = zlib.decompress(base64.b64decode(self._profile["familiar"]))
            self._familiar = np.unpackbits(np.frombuffer(bits, np.uint8)).tobytes()
            self._recipe = _recipe_of(manifest)

    def measure(self, texts: Sequence[Text], scores: np.ndarray, columns: np.ndarray) -> Tally:
        """The tally of these texts. `columns` has the column of every label that any of them got."""
        sums = np.zeros(_FIRST_LABEL + len(self._manifest.labels))
        sums[_TEXTS] = len(texts)
        sums[_FIRST_LABEL:] = np.bincount(columns, minlength=len(self._manifest.labels))
        seen, self._seen = self._seen, self._seen + len(texts)
        stride = min(1 + self._seen // _TEXTS_A_STRIDE, _LONGEST_STRIDE)
        chosen = slice(-seen % stride, None, stride)
        if self._profile is not None and texts[chosen]:
            sample = _as_read(texts[chosen], self._recipe)
            values = _signals(sample, list(map(_word_hashes, sample)), self._familiar, scores[chosen])
            sums[_WEIGHTS] = stride * len(sample)
            sums[_SQUARED_WEIGHTS] = stride**2 * len(sample)
            sums[_FIRST_SIGNAL:_FIRST_LABEL] = stride * values.sum(axis=0)
        return Tally(sums)

    def compare(self, tally: Tally) -> Drift:
        """The figures of a tally beside the expected ones."""
        signals = []
        if self._profile is not None and tally.sample_size:
            signals = [_signal_figure(name, tally, self._profile) for name in SIGNALS]
        columns = (-tally.labels).argsort(kind="stable").tolist()
        return Drift(signals, [self._label_figure(column, tally) for column in columns])

    def _label_figure(self, column: int, tally: Tally) -> Figure:
        label, count = self._manifest.labels[column], int(tally.labels[column])
        rate = count / max(1, tally.texts)
        stored = self._profile and self._profile["labels"].get(label)
        if self._profile is None or not stored or stored["threshold"] != self._manifest.thresholds[column]:
            return Figure(label, rate, None, False)
        expected = stored["texts"] / self._profile["texts"]
        pooled = (count + stored["texts"]) / (tally.texts + self._profile["texts"])
        deviation = math.sqrt(pooled * (1 - pooled))
        drifted = _is_drift("labels", abs(rate - expected), deviation, tally.texts, self._profile["texts"])
        return Figure(label, rate, expected, drifted)


def _signal_figure(name: str, tally: Tally, profile: dict[str, Any]) -> Figure:
    observed = tally.mean(name)
    expected, deviation = profile["signals"][name]["mean"], profile["signals"][name]["deviation"]
    shift = abs(observed - expected) if name == "length" else observed - expected  # the others harm only by rising
    drifted = _is_drift(name, shift, deviation, tally.sample_size, profile["measured"])
    if name == "length":
        return Figure(name, math.expm1(observed), math.expm1(expected), drifted)
    return Figure(name, observed, expected, drifted)


def _is_drift(name: str, shift: float, deviation: float, new_texts: float, profiled_texts: int) -> bool:
    if min(new_texts, profiled_texts) < _FEWEST_TEXTS:
        return False
    standard_error = deviation * math.sqrt(1 / new_texts + 1 / profiled_texts)
    return shift > _LEAST_SHIFTS[name] + _STANDARD_ERRORS * standard_error


def _recipe_of(manifest: Manifest) -> Recipe | None:
    return None if manifest.cleaning is None else Recipe.from_dict(manifest.cleaning)


def _as_read(texts: Sequence[Text], recipe: Recipe | None) -> list[str]:
    """Each text or pair as one string, cleaned as the model cleans it."""
    joined = [text if isinstance(text, str) else " ".join(text) for text in texts]
    return joined if recipe is None else recipe(joined)


def _word_hashes(text: str) -> list[int]:
    words = WORD.findall(text[:_MOST_CHARACTERS].lower())
    return [zlib.crc32(word.encode(errors="replace")) % _WORD_HASHES for word in words]


def _signals(texts: list[str], words: list[list[int]], familiar: bytes, scores: np.ndarray) -> np.ndarray:
    """Texts x `SIGNALS`. `familiar` has a 1 or a 0 for every word hash."""
    is_familiar = familiar.__getitem__
    unfamiliar = [1 - sum(map(is_familiar, hashes)) / len(hashes) if hashes else 0 for hashes in words]
    doubts = np.empty(len(texts))
    rows = rows_at_once(scores.shape[1])
    for start in range(0, len(texts), rows):
        doubts[start : start + rows] = 0.5 - np.abs(scores[start : start + rows] - 0.5).min(axis=1)
    return np.column_stack([np.log1p(list(map(len, texts))), unfamiliar, doubts])

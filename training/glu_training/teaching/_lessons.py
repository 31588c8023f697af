"""Which texts the student sees, and how the teacher's budget is shared among them."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glu_fast.copies import Texts
from glu_fast.core.labels import Labels
from glu_fast.core.texts import as_texts
from glu_fast.tables import Dataset
from glu_serving.inputs import Text

from ..data import TrainingData
from ..settings import TrainSettings
from ..validation import fingerprint
from ._made_up import count_words, single_words, variations
from ._teacher import Teacher, digest
from ._unlabelled import sample_unlabelled

_log = logging.getLogger(__name__)
DEFAULT_BUDGET = 200_000  # texts that the teacher scores
_MOST_SCORES = 2**29  # texts x labels that the default budget may hold, at two bytes each
_MOST_ROWS = 1_000_000  # training rows, unless the budget is larger
_MADE_UP_FOR_EACH, _MADE_UP = 30, 60_000  # for each real text, and in all
_MOST_SINGLE_WORDS = 16_000


@dataclass(frozen=True, eq=False)
class Lessons:
    """The training rows, then the unlabelled texts, and then the made-up ones."""

    texts: list[Text]
    real: int  # how many are not made up
    rows: Dataset  # the training rows
    scores: np.ndarray  # scored lessons x the labels that the teacher knows
    slots: np.ndarray  # each lesson's row in `scores`, or -1
    teacher_knows: np.ndarray  # a mask of labels
    fingerprint: str

    def scores_of(self, lessons: np.ndarray) -> np.ndarray:
        """float32, these lessons x labels: the teacher's scores, and NaN where it gave none."""
        scores = np.full((len(lessons), len(self.teacher_knows)), np.nan, np.float32)
        slots = self.slots[lessons]
        scores[np.ix_(slots >= 0, self.teacher_knows)] = self.scores[slots[slots >= 0]]
        return scores


def prepare_lessons(data: TrainingData, settings: TrainSettings, work: Path) -> Lessons:
    """Have `settings.teacher` score the lessons. Its scores stay in the folder `work`, so a second call resumes."""
    teacher = Teacher(settings, data.labels, data.task, data.corpus.pair)
    budget = settings.teacher_budget or min(DEFAULT_BUDGET, _MOST_SCORES // len(data.labels))
    rows = data.sample(max(_MOST_ROWS, budget))

    # A training row can do without the teacher, and an unlabelled text cannot. So those may take half of the budget.
    room = max(budget - len(rows), -(-budget // 2))
    unlabelled = sample_unlabelled(settings.unlabelled, data, room, settings.seed)
    scored_rows = np.sort(np.random.default_rng(settings.seed).permutation(len(rows))[: budget - len(unlabelled)])
    real = rows.model_inputs() + unlabelled
    made_up = _make_up(real, rows, data, budget - len(real), settings.seed)
    texts = real + made_up
    scored = np.concatenate([scored_rows, np.arange(len(rows), len(texts))])
    _log.info(
        f"The teacher scores {len(scored):,} texts: {len(scored_rows):,} of {len(data.usable):,} training rows, "
        f"{len(unlabelled):,} unlabelled and {len(made_up):,} made up."
    )
    if len(scored_rows) < len(rows):
        _log.info(f"{len(rows) - len(scored_rows):,} more rows teach by their own labels. See --teacher-budget.")

    logits = teacher.logits([texts[lesson] for lesson in scored], work)
    label_share = len(rows.labels.indices) / (len(rows) * len(data.labels))
    scores = teacher.targets(logits, len(scored) - len(made_up), label_share)
    slots = np.full(len(texts), -1)
    slots[scored] = np.arange(len(scored))
    identity = digest([teacher.fingerprint, fingerprint(rows), len(scored), *texts[len(rows) :]])
    return Lessons(texts, len(real), rows, scores, slots, teacher.knows, identity)


def _make_up(real: list[Text], rows: Dataset, data: TrainingData, room: int, seed: int) -> list[Text]:
    """Up to `room` new texts, none of which copies a held-out row. A pair's texts belong together, so it gives none."""
    if data.corpus.pair or room <= 0:
        return []
    sources = list(map(str, real))
    counts = count_words(sources)
    words = single_words(counts, min(_MOST_SINGLE_WORDS, room // 4))
    wanted = min(room - len(words), _MADE_UP, _MADE_UP_FOR_EACH * len(real))
    known = set(sources)
    varied = variations(sources, _rarity(rows.labels, len(real)), counts, wanted, seed)
    new = [text for text in dict.fromkeys(words + varied) if text and text not in known]
    if not new:
        return []
    copies = data.held_out.copies(Texts(as_texts(new)))
    return [text for text, is_copy in zip(new, copies, strict=True) if not is_copy]


def _rarity(labels: Labels, n_texts: int) -> np.ndarray:
    """A weight for each of the training rows and the texts after them, which is higher for a row with a rare label."""
    of_label = 1 / np.sqrt(labels.counts.clip(min=1))
    weights = np.full(n_texts, of_label.min())
    np.maximum.at(weights, labels.rows, of_label[labels.indices])
    return weights

"""fastText, scikit-learn and model2vec on GoEmotions, each trained once into the cache. Docs name their installation.

A peer has a `path`, and `load()` gives a fresh model. Its `scores(texts)` are texts x labels, and its
`predict(texts)` is the quickest way that it offers from raw texts to their labels.
"""

import pickle
import re

import numpy as np

from benchmarks.compact_models import FOLDER
from benchmarks.training import MINILM
from benchmarks.training_quality import parts_of
from glu_fast.evaluation import evaluate, tune_thresholds

TRAIN, VALID, TEST = parts_of("goemotions")
_MARKS = re.compile(r"([^\w\s])")


def tuned_scores(scores, rows):
    """The evaluation on these rows, with thresholds tuned on the validation part."""
    thresholds = tune_thresholds(VALID.labels, scores(VALID.model_inputs()))
    return evaluate(rows.labels, scores(rows.model_inputs()), thresholds)


def _columns(data):
    return [np.flatnonzero(row).tolist() for row in data.labels.to_dense()]


class Peer:
    @classmethod
    def load(cls):
        if not cls.path.exists():
            FOLDER.mkdir(parents=True, exist_ok=True)
            cls.fit(TRAIN)
        return cls()


class FastText(Peer):
    """One-against-all with word pairs. It is half the default width, which makes it faster and no worse."""

    path = FOLDER / "fasttext.bin"

    def __init__(self, model=None):
        import fasttext

        self.model = model or fasttext.load_model(str(self.path))

    @staticmethod
    def normalise(text):
        """It splits only at white space, so its tutorial lowers the case and sets punctuation apart."""
        return _MARKS.sub(r" \1 ", text.lower().replace("\n", " "))

    @classmethod
    def fit(cls, data):
        import fasttext

        lines = FOLDER / "fasttext.txt"
        with lines.open("w", encoding="utf-8") as file:
            for text, columns in zip(data.model_inputs(), _columns(data), strict=True):
                print(*(f"__label__{column}" for column in columns), cls.normalise(text), file=file)
        fixed = {"loss": "ova", "wordNgrams": 2, "dim": 50, "bucket": 200_000, "thread": 1, "verbose": 0}
        tried = [(5, 0.5), (10, 0.2), (20, 0.1)]
        models = [fasttext.train_supervised(str(lines), epoch=epochs, lr=rate, **fixed) for epochs, rate in tried]
        max(models, key=lambda model: tuned_scores(cls(model).scores, VALID).macro_f1).save_model(str(cls.path))

    def scores(self, texts):
        scores = np.zeros((len(texts), len(self.model.labels)))
        found = self.model.predict(list(map(self.normalise, texts)), k=-1)
        for row, labels, values in zip(scores, *found, strict=True):
            row[[int(label.removeprefix("__label__")) for label in labels]] = values
        return scores.clip(0, 1)

    def predict(self, texts):
        return self.model.predict(list(map(self.normalise, texts)), k=-1, threshold=0.3)


class Linear(Peer):
    """TF-IDF of words and word pairs, and a class-weighted logistic regression for each label."""

    path = FOLDER / "linear.pickle"

    def __init__(self):
        self.vectoriser, self.weights, self.biases = pickle.loads(self.path.read_bytes())

    @classmethod
    def fit(cls, data):
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression

        vectoriser = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True, token_pattern=r"\w+|[^\w\s]")
        features = vectoriser.fit_transform(data.model_inputs())
        models = [
            LogisticRegression(solver="liblinear", class_weight="balanced").fit(features, column)
            for column in data.labels.to_dense().T
        ]
        weights = np.stack([model.coef_[0] for model in models], axis=1)  # one product is faster than one a label
        cls.path.write_bytes(pickle.dumps((vectoriser, weights, [model.intercept_[0] for model in models])))

    def scores(self, texts):
        return 1 / (1 + np.exp(-(self.vectoriser.transform(texts) @ self.weights + self.biases)))

    def predict(self, texts):
        return self.scores(texts) >= 0.5


class Model2Vec(Peer):
    """Static vectors distilled from the transformer, then fine-tuned with the library's own classifier."""

    path = FOLDER / "model2vec"

    def __init__(self):
        from model2vec.inference import StaticModelPipeline

        self.model = StaticModelPipeline.from_pretrained(self.path)

    @classmethod
    def fit(cls, data):
        from model2vec.distill import distill
        from model2vec.train import StaticModelForClassification

        model = StaticModelForClassification.from_static_model(model=distill(MINILM))
        model.fit(data.model_inputs(), _columns(data), X_val=VALID.model_inputs(), y_val=_columns(VALID))
        model.to_pipeline().save_pretrained(str(cls.path))

    def scores(self, texts):
        return self.model.predict_proba(texts)

    def predict(self, texts):
        return self.scores(texts) >= 0.5

"""Cleaning against pandas, reading PDFs against pdfplumber, and embedding against padded batches."""

import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.common import DATA, GLU_FAST, process, seconds, show
from examples.make_letters import write_pdf
from glu_fast.tables import ReadOptions, read_dataset
from glu_fast.text import clean_texts, ingest, load_recipe
from glu_fast.text.word_lists import indonesian_stopwords, read_slang

SLANG = DATA / "indocollex" / "inforformal-formal-Indonesian-dictionary.tsv"
_PANDAS_SCRIPT = """
import re, sys, pandas as pd
from Sastrawi.Stemmer.StemmerFactory import StemmerFactory
from Sastrawi.StopWordRemover.StopWordRemoverFactory import StopWordRemoverFactory
stop, other = set(StopWordRemoverFactory().get_stop_words()), re.compile(r"[\\W\\d_]+")
stem = StemmerFactory().create_stemmer().stem if "stem" in sys.argv[3] else str
table = pd.read_csv(sys.argv[1])
clean = lambda text: stem(" ".join([w for w in other.sub(" ", text.lower()).split() if w not in stop]))
table["clean"] = table["text"].apply(clean)
table.to_csv(sys.argv[2], index=False)
"""


def texts_of(*parts, text="1", header=False):
    paths = sorted(DATA.joinpath(*parts[:-1]).glob(parts[-1]))
    return read_dataset(paths, ReadOptions(text=text, header=header), need_labels=False).texts.to_pylist()


def pandas_clean(series, recipe):
    """The same steps in one `apply`, with precompiled patterns, a set of stop words and PySastrawi's own cache."""
    from Sastrawi.Stemmer.StemmerFactory import StemmerFactory

    others, words = re.compile(r"[\W\d_]+"), re.compile(r"[^\W_]+(?:['’][^\W_]+)*")
    if recipe == "similarity":
        slang = read_slang(SLANG)
        formal = partial(words.sub, lambda word: slang.get(word[0].lower(), word[0]))
        return series.apply(lambda text: others.sub(" ", formal(text).lower()).strip())
    stop, stem = indonesian_stopwords(), StemmerFactory().create_stemmer().stem if "stem" in recipe else str
    return series.apply(
        lambda text: stem(" ".join([w for w in others.sub(" ", text.lower()).split() if w not in stop]))
    )


def our_clean(series, recipe):
    return clean_texts(series, load_recipe(recipe, SLANG if recipe == "similarity" else None))


def cleaning(folder):
    smsa = texts_of("smsa", "*.tsv")
    corpora = {
        "HoASA": texts_of("hoasa", "*.csv", text="review", header=True),
        "GoEmotions": texts_of("goemotions", "*.tsv"),
        "SmSA": smsa,
        "SmSA x 10": smsa * 10,
    }
    our_clean(smsa[:9], "bert-vs-lstm")
    rows = []
    for recipe in ("bert-vs-lstm", "similarity", "bert-vs-lstm,stem"):
        for name, texts in corpora.items():
            if name == "GoEmotions" and "stem" in recipe:
                continue
            series = pd.Series(texts)
            same = pandas_clean(series[:2000], recipe) == our_clean(series[:2000], recipe).to_pylist()
            peer, ours = (seconds(partial(work, series, recipe), budget=1.0) for work in (pandas_clean, our_clean))
            rows.append([recipe, name, len(texts), f"{same.mean():.1%}", peer, ours, peer / ours])
    header = ["Recipe", "Texts", "Rows", "Same result", "pandas apply, s", "glu-fast, s", "Times faster"]
    show("Cleaning in Python, word lists loaded afresh", header, rows)

    rows = []
    for times in (1, 30):
        source = folder / "texts.csv"
        pd.DataFrame({"text": smsa * times}).to_csv(source, index=False)
        for recipe in ("bert-vs-lstm", "bert-vs-lstm,stem"):
            peer = process([sys.executable, "-c", _PANDAS_SCRIPT, source, folder / "a.csv", recipe])[0]
            ours = process([*GLU_FAST, "clean", source, "-o", folder / "b.csv", "--recipe", recipe, "--force"])[0]
            rows.append([recipe, len(smsa) * times, peer, ours, peer / ours])
    show(
        "Cleaning a CSV file, whole process",
        ["Recipe", "Rows", "pandas script, s", "glu-fast, s", "Times faster"],
        rows,
    )


def reading(folder):
    import pdfplumber

    def plumb(paths):
        for path in paths:
            with pdfplumber.open(path) as document:
                yield "\n".join(page.extract_text() for page in document.pages)

    smsa = [text for text in texts_of("smsa", "*.tsv") if text.isascii()]
    (folder / "letters").mkdir()
    paths = [folder / "letters" / f"{number:03}.pdf" for number in range(676)]
    for number, path in enumerate(paths):
        write_pdf(path, "\n".join(smsa[18 * number : 18 * number + 18]))  # about the paper's 3,400 characters
    read = partial(ingest, folder / "letters", folder / "letters.csv", force=True)
    texts, plumbed = read().table["text"].to_pylist(), []
    peer, ours = 40 / seconds(lambda: plumbed.extend(plumb(paths[:40])), 1), len(paths) / seconds(read)
    same = sum(a.split() == b.split() for a, b in zip(texts, plumbed, strict=False))
    header = ["Same text", "pdfplumber, letters/s", "glu-fast, letters/s", "Times faster"]
    show("Reading 676 PDF letters (pdfplumber: the first 40)", header, [[f"{same} of 40", peer, ours, ours / peer]])


def embedding():
    import numpy as np
    import torch
    import transformers

    from glu_training._embedding import Embedder
    from glu_training.settings import DEFAULT_MODEL

    @torch.inference_mode()
    def padded(tokenizer, model, texts):
        means = []
        for start in range(0, len(texts), 32):
            batch = tokenizer(texts[start : start + 32], padding=True, truncation=True, return_tensors="pt")
            mask = batch["attention_mask"][..., None]
            means.append((model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))
        return torch.nn.functional.normalize(torch.cat(means)).numpy()

    rows = []
    for name, model, texts in (
        ("SmSA", DEFAULT_MODEL, texts_of("smsa", "valid*")[:414]),
        ("GoEmotions", "sentence-transformers/all-MiniLM-L6-v2", texts_of("goemotions", "dev.tsv")[:1000]),
    ):
        loaded = transformers.AutoTokenizer.from_pretrained(model), transformers.AutoModel.from_pretrained(model)
        ways = {"peer": partial(padded, *loaded), **{one: Embedder(model, precision=one) for one in ("fp32", "auto")}}
        vectors, rates = [], []
        for embed in ways.values():
            embed(texts[:32])
            rates.append(len(texts) / seconds(lambda: vectors.append(embed(texts)), 1))  # noqa: B023
        for precision, found, rate in zip(list(ways)[1:], vectors[1:], rates[1:], strict=True):
            error = float(np.abs(found @ found.T - vectors[0] @ vectors[0].T).max())
            rows.append([name, precision, f"{error:.0e}", rates[0], rate, rate / rates[0]])
    header = [
        "Texts",
        "Precision",
        "Largest cosine error",
        "Batches of 32, texts/s",
        "glu-fast, texts/s",
        "Times faster",
    ]
    show("Embedding for `pair`", header, rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cleaning(Path(folder))
        reading(Path(folder))
    embedding()


if __name__ == "__main__":
    main()

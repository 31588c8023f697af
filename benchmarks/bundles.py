"""Tokenising against the tokenizers library, and the size and memory of the multilingual bundles."""

import csv
import json
import sys
import time
from pathlib import Path

from benchmarks import serving_models as models
from benchmarks.common import DATA, process, show

WORDPIECE, UNIGRAM = models.NAME, "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
FOLDER = models.FOLDER / "multilingual"
LABEL = "import sys, json, glu_serving; glu_serving.Classifier.load(sys.argv[1]).predict(json.load(open(sys.argv[2])))"


def microseconds(work, texts):
    """CPU time, because the library spreads a batch over every core."""
    started = time.process_time()
    work(texts)
    return (time.process_time() - started) / len(texts) * 1e6


def tokenise_once(content, texts):
    """Each contender is freshly loaded, so the first pass knows no word."""
    from tokenizers import Tokenizer

    from glu_serving.tokens import Tokeniser

    library, own = Tokenizer.from_str(content), Tokeniser(content)
    library.no_padding()
    library.no_truncation()

    def plain(texts):
        return [encoding.ids for encoding in library.encode_batch_fast(texts, add_special_tokens=False)]

    return microseconds(plain, texts), microseconds(own, texts), microseconds(own, texts)


def tokenising():
    from huggingface_hub import hf_hub_download

    with open(DATA / "brighter" / "chn.csv", encoding="utf-8") as file:
        chinese = [row["text"] for row in csv.DictReader(file)]
    corpora = {
        "GoEmotions test": models.texts("goemotions/test.tsv", None),
        "SmSA train": models.texts("smsa/train_preprocess.tsv", None),
        "BRIGHTER Chinese": chinese,
    }
    rows = []
    for kind, name in {"WordPiece": WORDPIECE, "Unigram": UNIGRAM}.items():
        content = Path(hf_hub_download(name, "tokenizer.json")).read_text("utf-8")
        for corpus, texts in corpora.items():
            plain, first, again = map(min, tokenise_once(content, texts), tokenise_once(content, texts), strict=True)
            rows.append([kind, corpus, len(texts), plain, first, f"{plain / first:.1f}x", again])
    header = ["tokenizer", "texts", "count", "tokenizers", "glu-fast, freshly loaded", "speed", "with every word known"]
    show("Tokenising, in microseconds of CPU a text", header, rows)


def build_multilingual():
    """int8 bundles with a random head, whose memory does not depend on the weights."""
    import transformers

    from glu_export import export
    from glu_fast.tables import ReadOptions, read_dataset

    transformers.logging.set_verbosity_error()
    options = ReadOptions(text="review", labels="ac..wifi", absent="neut")
    valid = read_dataset(DATA / "hoasa" / "valid_preprocess.csv", options).take(range(32))
    if not (FOLDER / "model" / "tokenizer.json").exists():
        transformers.AutoModelForSequenceClassification.from_pretrained(
            UNIGRAM, id2label=dict(enumerate(valid.labels.names)), problem_type="multi_label_classification"
        ).save_pretrained(FOLDER / "model")
        transformers.AutoTokenizer.from_pretrained(UNIGRAM, model_max_length=128).save_pretrained(FOLDER / "model")
    bundles = {}
    for flags, texts in {"--int8": None, "--int8 --trim-vocabulary": DATA / "hoasa" / "train_preprocess.csv"}.items():
        bundles[flags] = folder = FOLDER / ("trimmed" if texts else "whole")
        if models.is_stale(folder):
            checks = {"valid": valid, "max_f1_loss": 1, "options": options}
            export(FOLDER / "model", folder, precision="int8", vocabulary_from=texts, force=True, **checks)
    return bundles


def memory():
    bundles, reviews = build_multilingual(), models.texts("smsa/valid_preprocess.tsv", None)
    for name, texts in {"one": reviews[:1], "many": reviews}.items():
        (FOLDER / f"{name}.json").write_text(json.dumps(texts))
    rows = []
    for flags, folder in bundles.items():
        peaks = [process([sys.executable, "-c", LABEL, folder, FOLDER / name])[1] for name in ("one.json", "many.json")]
        rows.append([f"`{flags}`", sum(file.stat().st_size for file in folder.iterdir()) / 1e6, *peaks])
    header = ["export flags", "MB on disk", "peak MiB, one text", f"peak MiB, {len(reviews):,} reviews"]
    show("The multilingual MiniLM-L12 in a process of its own", header, rows)


if __name__ == "__main__":
    tokenising()
    memory()

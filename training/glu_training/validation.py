"""How a run knows its rows again: by files, positions and hashes, but never by the texts."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from glu_fast._support.threads import thread_map
from glu_fast.core.arrow import content, lengths
from glu_fast.core.texts import as_texts, content_hashes
from glu_fast.tables import Dataset, ReadOptions, read_dataset
from glu_serving.errors import GluError
from glu_serving.inputs import Text

from .corpus import Corpus, StreamedCorpus, open_corpus

VALID_SHARE = 0.1
MOST_VALID = 20_000


def text_keys(texts: Dataset | Sequence[Text]) -> np.ndarray:
    """A uint64 for each row's text. Runs store these, so they rest on a standard hash."""
    inputs = texts.model_inputs() if isinstance(texts, Dataset) else texts
    return _stable_keys(map(whole_text, inputs))


def whole_text(text: Text) -> str:
    """What `Dataset.whole_texts` holds for this text or pair."""
    return text if isinstance(text, str) else "\n".join(text)


def _stable_keys(strings: Iterable[str]) -> np.ndarray:
    digests = [hashlib.blake2b(string.strip().encode(), digest_size=8).digest() for string in strings]
    return np.frombuffer(b"".join(digests), "<u8")


def rows_fingerprint(batches: Iterable[Dataset]) -> str:
    """A digest of the texts and labels, in order. It is quick on millions of rows, however they are batched."""
    digests = [hashlib.sha256() for _ in range(3)]
    for columns in thread_map(_fingerprint_columns, batches):
        for digest, column in zip(digests, columns, strict=True):
            digest.update(column.data)
    return hashlib.sha256(b"".join(digest.digest() for digest in digests)).hexdigest()


def _fingerprint_columns(rows: Dataset) -> tuple[np.ndarray, ...]:
    texts, label_keys = rows.whole_texts, np.zeros(len(rows), "<u8")
    for labels, factor in ((rows.labels, 1), (rows.unannotated, 3)):
        if labels is not None:
            np.add.at(label_keys, labels.rows, _stable_keys(labels.names)[labels.indices] * np.uint64(factor))
    return content(texts), lengths(texts), label_keys


def fingerprint(data: Dataset) -> str:
    """A digest of the texts and labels, in order. Runs store it, so it rests on SHA-256 and JSON alone."""
    digest = hashlib.sha256()
    columns = [texts.to_pylist() for texts in (data.texts, data.pair_texts) if texts is not None]
    for row, texts in enumerate(zip(*columns, strict=True)):
        digest.update(json.dumps([texts, sorted(data.labels.names_of(row))]).encode())
    return digest.hexdigest()


def point_to(valid: Dataset, corpus: Corpus | None = None, positions: np.ndarray | None = None) -> dict[str, Any]:
    """Find the rows of `valid` in its files. The caller may know their `positions` in a `corpus` of those files."""
    options = asdict(valid.options)
    if valid.options.names_file:
        options["label_names"] = str(Path(valid.options.names_file).resolve())
    pointer: dict[str, Any] = {"files": [], "options": options, "rows": None, "fingerprint": fingerprint(valid)}
    files = {"files": list(map(str, valid.files))}
    if isinstance(corpus, StreamedCorpus) and positions is not None:
        return pointer | files | {"rows": positions.tolist()}
    try:  # a `Dataset` may be any choice of its files' rows
        in_files = _row_hashes(read_dataset(valid.files, valid.options))
    except GluError, OSError:
        return pointer
    wanted = _row_hashes(valid)
    if np.array_equal(in_files, wanted):
        return pointer | files
    if not np.isin(wanted, in_files).all():
        return pointer
    order = np.argsort(in_files, kind="stable")
    return pointer | files | {"rows": order[in_files[order].searchsorted(wanted)].tolist()}


def _row_hashes(data: Dataset) -> np.ndarray:
    hashes = content_hashes(data.whole_texts)
    np.add.at(hashes, data.labels.rows, content_hashes(as_texts(data.labels.names), 2)[data.labels.indices])
    return hashes


def read_again(pointer: dict[str, Any]) -> Dataset:
    """The rows that `point_to` found, if they are as they were."""
    advice = "Name the validation data with --valid."
    if not pointer["files"]:
        raise GluError(f"This run's validation rows were not read from a file. {advice}")
    try:
        corpus = open_corpus(pointer["files"], ReadOptions(**pointer["options"]))
    except (GluError, OSError) as error:
        raise GluError(f"This run's validation data has moved or changed. {advice} The cause: {error}") from None
    rows = np.arange(len(corpus)) if pointer["rows"] is None else np.array(pointer["rows"], np.int64)
    data = corpus.take(rows[rows < len(corpus)])
    if fingerprint(data) != pointer["fingerprint"]:
        raise GluError(f"The validation rows in {', '.join(pointer['files'])} have changed since training. {advice}")
    return data

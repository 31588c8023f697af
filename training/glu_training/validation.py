"""A run's pointer to its validation rows: files, positions and a fingerprint, but never the texts."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from glu_fast.core.texts import as_texts, content_hashes
from glu_fast.tables import Dataset, ReadOptions, read_dataset
from glu_serving.errors import GluError


def row_hashes(data: Dataset) -> np.ndarray:
    """A uint64 for each row, from its texts and the names of its labels."""
    hashes = content_hashes(data.texts)
    if data.pair_texts is not None:
        hashes = hashes + content_hashes(data.pair_texts, 1)
    np.add.at(hashes, data.labels.rows, content_hashes(as_texts(data.labels.names), 2)[data.labels.indices])
    return hashes


def fingerprint(data: Dataset) -> str:
    """A digest of the texts and labels, in order. Runs store it, so it rests on SHA-256 and JSON alone."""
    digest = hashlib.sha256()
    columns = [texts.to_pylist() for texts in (data.texts, data.pair_texts) if texts is not None]
    for row, texts in enumerate(zip(*columns, strict=True)):
        digest.update(json.dumps([texts, sorted(data.labels.names_of(row))]).encode())
    return digest.hexdigest()


def point_to(valid: Dataset, source: Dataset | None) -> dict[str, Any]:
    """Find the rows of `valid` in its files, which `source` holds whole if the caller has read them."""
    pointer: dict[str, Any] = {"files": [], "options": None, "rows": None, "fingerprint": fingerprint(valid)}
    try:
        source = read_dataset(valid.files, valid.options) if source is None else source
    except (GluError, OSError):
        return pointer
    position = {key: row for row, key in reversed(list(enumerate(row_hashes(source).tolist())))}
    rows = [position.get(key) for key in row_hashes(valid).tolist()]
    if None in rows:
        return pointer
    options = asdict(valid.options)
    if options["label_names"]:
        options["label_names"] = str(Path(options["label_names"]).resolve())
    whole = np.array_equal(row_hashes(source), row_hashes(valid))
    return pointer | {"files": list(map(str, valid.files)), "options": options, "rows": None if whole else rows}


def read_again(pointer: dict[str, Any]) -> Dataset:
    """The rows that `point_to` found, if they are as they were."""
    advice = "Name the validation data with --valid."
    if not pointer["files"]:
        raise GluError(f"This run's validation rows were not read from a file. {advice}")
    try:
        data = read_dataset(pointer["files"], ReadOptions(**pointer["options"]))
    except (GluError, OSError) as error:
        raise GluError(f"This run's validation data has moved or changed. {advice} The cause: {error}") from None
    if pointer["rows"] is not None:
        data = data.take(np.array([row for row in pointer["rows"] if row < len(data)], np.int64))
    if fingerprint(data) != pointer["fingerprint"]:
        raise GluError(f"The validation rows in {', '.join(pointer['files'])} have changed since training. {advice}")
    return data

"""Each step's predictions, kept beside the output until it is whole, so that an interrupted run can resume.

A step's file is named by a hash of the model, the settings and the step's texts. So it is reused exactly when it
is still right, whatever has happened to the input's files, and processes need no lock to share the folder.
"""

from __future__ import annotations

import hashlib
import json
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from glu_serving.drift import Tally

from .._support.output import PathLike
from ..core.arrow import content, lengths
from ._steps import Step

if TYPE_CHECKING:
    from glu_serving import Classifier

_VERSION = 1  # of a step's file
_FILE_NAME = re.compile(r"[0-9a-f]{32}\.step")
_CHECKSUM_BYTES = 4


class Predictions(NamedTuple):
    """What the model found in one step."""

    columns: pa.Table
    tally: Tally


@dataclass(frozen=True)
class SavedSteps:
    folder: Path
    plan: bytes  # all that decides the predictions, besides the texts

    @classmethod
    def beside(cls, output: PathLike, model: Classifier, settings: dict[str, Any]) -> SavedSteps:
        target, bundle = Path(output).resolve(), model.bundle
        checksums = [zlib.crc32(part) for part in (bundle.graph, bundle.weights.data, bundle.tokenizer.encode())]
        plan = [_VERSION, checksums, bundle.profile, model.manifest.to_dict(), model.thresholds.tolist(), settings]
        digest = hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).digest()
        return cls(target.with_name(f".{target.name}.unfinished"), digest)

    def file_of(self, step: Step) -> Path:
        digest = hashlib.sha256(self.plan + step.rows.to_bytes(8))
        for column in range(len(step.pieces[0].texts)):
            for view in (lengths, content):
                for piece in step.pieces:
                    digest.update(view(piece.texts[column]).data)
        return self.folder / f"{digest.hexdigest()[:32]}.step"

    def files(self) -> list[Path]:
        return [file for file in self.folder.glob("*.step") if _FILE_NAME.fullmatch(file.name)]

    def discard(self) -> None:
        for file in self.files():
            file.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()


def save(file: Path, predictions: Predictions) -> None:
    """Write an Arrow stream, after its checksum."""
    table = predictions.columns.replace_schema_metadata({"tally": zlib.compress(predictions.tally.sums.data, 1)})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    stream = sink.getvalue()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(zlib.crc32(stream).to_bytes(_CHECKSUM_BYTES) + stream)


def load(file: Path) -> Predictions | None:
    """None if the file is missing, or was cut short by a kill."""
    try:
        saved = file.read_bytes()
    except FileNotFoundError:
        return None
    checksum, stream = saved[:_CHECKSUM_BYTES], saved[_CHECKSUM_BYTES:]
    if not stream or zlib.crc32(stream) != int.from_bytes(checksum):
        return None
    table = pa.ipc.open_stream(stream).read_all()
    tally = Tally(np.frombuffer(zlib.decompress(table.schema.metadata[b"tally"])))
    return Predictions(table.replace_schema_metadata(None), tally)

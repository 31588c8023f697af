"""The bundle: a folder that holds all that predictions need, and no text that the model was trained on."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from .errors import GluError
from .manifest import Kind, Manifest

FORMAT = 2
INDEX, GRAPH, WEIGHTS, TOKENIZER = "bundle.json", "model.onnx", "model.onnx.data", "tokenizer.json"
Precision = Literal["fp32", "fp16", "int8"]


def is_bundle(folder: str | os.PathLike[str]) -> bool:
    """Whether `folder` claims to be a bundle."""
    return (Path(folder) / INDEX).is_file()


@dataclass(frozen=True, eq=False)
class Bundle:
    """A bundle in memory, so that replacing the folder cannot change a model that is running."""

    manifest: Manifest
    precision: Precision
    graph: bytes = field(repr=False)  # ONNX; its large tensors are offsets into `weights`
    weights: np.ndarray = field(repr=False)  # uint8
    tokenizer: str = field(repr=False)
    checks: dict[str, Any] = field(default_factory=dict)  # what the export measured
    kind: Kind = "encoder"
    profile: dict[str, Any] | None = None  # aggregate figures of the validation rows, to notice drift by

    def write(self, folder: Path) -> None:
        """Write the four files into a new folder."""
        folder.mkdir()
        files = {GRAPH: self.graph, WEIGHTS: self.weights.data, TOKENIZER: self.tokenizer.encode()}
        for name, content in files.items():
            (folder / name).write_bytes(content)  # type: ignore[arg-type]
        index = {
            "format": FORMAT,
            "kind": self.kind,
            "precision": self.precision,
            "checks": self.checks,
            "profile": self.profile,
            "sha256": {name: _checksum(content) for name, content in files.items()},
            "manifest": self.manifest.to_dict(),
        }
        (folder / INDEX).write_text(json.dumps(index, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: str | os.PathLike[str]) -> Bundle:
        """Read a bundle and verify its checksums."""
        folder = Path(folder)
        if not is_bundle(folder):
            reason = f"it has no {INDEX}" if folder.is_dir() else "there is no such folder"
            raise GluError(f"{folder} is not a bundle: {reason}. Make one with: glu-fast export RUN -o BUNDLE")
        try:
            index = json.loads((folder / INDEX).read_bytes())
            if index["format"] <= FORMAT:
                return cls._from_index(folder, index)
        except FileNotFoundError as error:
            raise _damaged(folder, f"{Path(error.filename).name} is missing") from None
        except GluError as error:
            raise _damaged(folder, str(error).rstrip(".")) from None
        except (KeyError, TypeError, ValueError) as error:
            raise _damaged(folder, f"{INDEX} cannot be read ({type(error).__name__}: {error})") from None
        raise GluError(f"{folder} has bundle format {index['format']}, but this version reads {FORMAT}. Upgrade it.")

    @classmethod
    def _from_index(cls, folder: Path, index: dict[str, Any]) -> Bundle:
        if index["precision"] not in get_args(Precision):
            raise GluError(f"its precision {index['precision']!r} is unknown")
        kind = index.get("kind", "encoder")  # format 1 has none, and reads every model as an encoder is read
        if kind not in get_args(Kind):
            raise GluError(f"its kind of model {kind!r} is unknown")
        files = {name: np.fromfile(folder / name, np.uint8) for name in (GRAPH, WEIGHTS, TOKENIZER)}
        for name, content in files.items():
            if _checksum(content) != index["sha256"][name]:
                raise GluError(f"{name} does not match its checksum")
        return cls(
            Manifest.from_dict(index["manifest"]),
            index["precision"],
            files[GRAPH].tobytes(),
            files[WEIGHTS],
            files[TOKENIZER].tobytes().decode(),
            index["checks"],
            kind,
            index.get("profile"),
        )


def _checksum(content: Any) -> str:
    return hashlib.sha256(content).hexdigest()


def _damaged(folder: Path, reason: str) -> GluError:
    return GluError(f"The bundle {folder} is damaged: {reason}. Copy or export it again.")

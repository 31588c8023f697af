"""What a model learns from besides its rows: a run that it continues, a teacher, and unlabelled texts."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from glu_fast.tables import Dataset, ReadOptions, scan_datasets
from glu_serving.bundle import INDEX
from glu_serving.errors import GluError

from .held_out import scan_texts
from .run import RECORD
from .settings import TrainSettings
from .validation import rows_fingerprint


def unlabelled_batches(sources: Sequence[Any], trained: ReadOptions) -> Iterator[Dataset]:
    """The texts of each source in turn. `trained` is how the training data was read."""
    for source in sources:
        scan = scan_texts(source, ReadOptions(encoding=trained.encoding), trained)
        if (len(scan.reading.texts) == 2) != (trained.text_pair is not None):
            raise GluError("The training and unlabelled data must both hold pairs of texts, or both single texts.")
        yield from scan_datasets(scan)


def source_fingerprints(settings: TrainSettings, trained: ReadOptions) -> dict[str, str]:
    """A digest of each source that `settings` names. A stored plan needs it, because a name outlasts its content."""
    folders = {"the run that it continues": settings.start_from, "the teacher": settings.teacher}
    found = {role: model_fingerprint(folder) for role, folder in folders.items() if folder}
    if settings.unlabelled:
        found["the unlabelled texts"] = rows_fingerprint(unlabelled_batches(settings.unlabelled, trained))
    return found


def model_fingerprint(folder: str) -> str:
    """A digest of a run's or a bundle's record, which holds some of its scores or the checksums of its weights."""
    records = [Path(folder, name) for name in (RECORD, INDEX)]
    return hashlib.sha256(b"".join(record.read_bytes() for record in records if record.is_file())).hexdigest()

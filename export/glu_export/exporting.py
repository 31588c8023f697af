"""From a run, or any Hugging Face sequence classifier, to a checked bundle."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from glu_fast._support.output import PathLike, check_output, whole_output
from glu_serving.bundle import Bundle, Precision
from glu_serving.errors import GluError, require
from glu_serving.manifest import Task
from glu_training.run import Run

from . import _footprint
from ._record import Export, Validation

if TYPE_CHECKING:
    from glu_fast.evaluation import PrecisionThresholds
    from glu_fast.tables import Dataset, ReadOptions, Scan
    from glu_serving.inputs import Text

    from ._conversion import Converted
    from ._source import Source

_log = logging.getLogger(__name__)
_USUAL_F1_LOSS = 0.01
_MOST_ROWS_FOR_A_PROFILE = 2000


def export(
    model: Run | PathLike,
    output: PathLike,
    *,
    precision: Precision = "fp32",
    trim_vocabulary: bool = False,
    vocabulary_from: Any = None,
    min_precision: float | None = None,
    valid: Any = None,
    options: ReadOptions | None = None,
    max_f1_loss: float | None = None,
    task: Task | None = None,
    pair: bool = False,
    trust_remote_code: bool = False,
    force: bool = False,
) -> Export:
    """Write a bundle to the folder `output`, or nothing if a check fails.

    Args:
        model: A run or its folder, or a Hugging Face sequence classifier's folder or name.
        precision: "fp32", "int8" for CPUs, or "fp16" for GPUs.
        trim_vocabulary: Keep the tokens that the training rows need, and enough others to spell any similar word.
        vocabulary_from: Files, a data frame or a `Dataset` with more texts whose tokens stay. It implies trimming.
        min_precision: Raise the thresholds until this share of each label's predictions is right on `valid`.
        valid: Labelled rows, as files, a data frame or a `Dataset`; by default the run's validation rows.
        options: How to read `valid` and `vocabulary_from`.
        max_f1_loss: How much macro-F1 on `valid` a lower precision and trimming may lose together. By default
            that is 0.01, and a loss that comes only from labels with under ten validation rows is put down to luck.
        task: "multilabel" or "single-label", for a Hugging Face model. A run knows.
        pair: Whether a Hugging Face model reads pairs of texts. A run knows.
    """
    request = _Request(precision, trim_vocabulary or vocabulary_from is not None, min_precision, max_f1_loss)
    if task not in (None, *get_args(Task)):
        raise GluError(f"The task must be multilabel or single-label; got {task!r}.")
    require("export", "torch", "transformers", "optimum", "onnx", "onnxruntime")
    from ._reading import find_run, read_labelled, scan_sources

    run = find_run(model, trust_remote_code)
    named = None if valid is None else read_labelled(valid, options, run)
    further = [] if vocabulary_from is None else scan_sources(vocabulary_from, options, run)
    inputs: list[Any] = [run.folder if run else model, *(named.inputs if named else ())]
    inputs += [path for scan in further for path in scan.inputs]
    check_output(output, inputs=inputs, force=force)

    from ._checks import probe_texts
    from ._conversion import convert
    from ._other_runtimes import TRANSFORMERS_JS_FILES, write_for_transformers_js
    from ._source import open_source
    from ._trimming import choose_vocabulary

    with whole_output(output, inputs=inputs, force=force, replaces=TRANSFORMERS_JS_FILES) as draft:
        source = open_source(run or model, task, pair, trust_remote_code)
        request = _fitted_to(source, request, has_further_texts=bool(further))
        rows = _validation_rows(source, request, named)
        texts = [] if rows is None else rows.model_inputs()
        trimming = choose_vocabulary(source, _batches(further), texts) if request.trim else None
        converted = convert(source, precision, trimming, draft.parent)
        bundle, validation, raised = _finish(converted, source, request, rows)
        bundle.write(draft)
        write_for_transformers_js(bundle, draft)
        size_on_disk = sum(file.stat().st_size for file in draft.iterdir())
        footprint = _footprint.measure(draft, texts or probe_texts(bundle))
    return Export(
        folder=Path(output),
        precision=precision,
        size=len(bundle.weights),
        parity=converted.parity,
        validation=validation,
        size_on_disk=size_on_disk,
        task=bundle.manifest.task,
        task_guessed=source.task_guessed,
        vocabulary=trimming.summary if trimming else None,
        min_precision=raised,
        footprint=footprint,
    )


@dataclass(frozen=True)
class _Request:
    """How the bundle is to differ from the model."""

    precision: Precision
    trim: bool
    min_precision: float | None
    max_f1_loss: float | None

    def __post_init__(self) -> None:
        if self.precision not in get_args(Precision):
            raise GluError(f"The precision must be fp32, int8 or fp16; got {self.precision!r}.")
        if self.max_f1_loss is not None and not self.max_f1_loss >= 0:
            raise GluError(f"The macro-F1 loss to allow must be 0 or more; got {self.max_f1_loss}.")
        if self.min_precision is not None and not 0 < self.min_precision < 1:
            raise GluError(f"--min-precision must be above 0 and below 1, such as 0.9; got {self.min_precision}.")

    @property
    def lossy_flags(self) -> list[str]:
        """The flags that may change a text's scores."""
        return [f"--{self.precision}"] * (self.precision != "fp32") + ["--trim-vocabulary"] * self.trim


def _fitted_to(source: Source, request: _Request, has_further_texts: bool) -> _Request:
    """Refuse what this model cannot give, and drop what it does not need."""
    if request.min_precision is not None and source.manifest.task == "single-label":
        raise GluError("A single-label model always gives its best label, so --min-precision does not apply.")
    if request.trim and source.kind != "encoder":
        _log.info("This model learned its vocabulary from its own texts, so there is nothing to trim.")
        return replace(request, trim=False)
    if request.trim and not has_further_texts and (source.run is None or source.run.used_tokens() is None):
        raise GluError(
            "This model has no record of the tokens that it was trained on. "
            "Name its training data with --vocabulary-from."
        )
    return request


def _validation_rows(source: Source, request: _Request, named: Dataset | None) -> Dataset | None:
    """The rows that the checks need. Where none does, those at hand still give the bundle its profile and timings."""
    from ._validation import usable_rows

    needing = request.lossy_flags + ["--min-precision"] * (request.min_precision is not None)
    if needing and named is not None:
        return usable_rows(named, source.manifest)
    if needing and source.run is not None:
        return usable_rows(source.run.validation_data(), source.manifest)
    if needing:
        raise GluError(f"{needing[0]} needs labelled rows. Name some with --valid.")
    if named is not None:
        return usable_rows(named, source.manifest, _MOST_ROWS_FOR_A_PROFILE)
    if source.run is not None:
        with suppress(GluError):
            return usable_rows(source.run.validation_data(), source.manifest, _MOST_ROWS_FOR_A_PROFILE)
    return None


class _Finished(NamedTuple):
    bundle: Bundle
    validation: Validation | None
    raised: PrecisionThresholds | None


def _finish(converted: Converted, source: Source, request: _Request, rows: Dataset | None) -> _Finished:
    """Check the bundle on the validation rows, and give it its thresholds, its profile and its record of checks."""
    from glu_serving import drift

    from ._other_runtimes import probes
    from ._validation import compare, loss_beyond_luck, raise_thresholds, score

    manifest = converted.bundle.manifest
    profile = source.run.profile if source.run else None
    validation = raised = None
    if rows is not None and (request.lossy_flags or request.min_precision is not None or profile is None):
        _log.info("Scoring %s validation rows.", f"{len(rows):,}")
        scored = score(converted.classifier, rows)
        if request.lossy_flags:
            exact = score(converted.exact, rows)
            validation = compare(exact, scored, manifest)
            if request.max_f1_loss is not None or loss_beyond_luck(exact, scored) > _USUAL_F1_LOSS:
                _check_loss(validation, request)
        if request.min_precision is not None:
            raised = raise_thresholds(scored, rows, manifest, request.min_precision)
            manifest = replace(manifest, thresholds=tuple(raised.thresholds))
        if profile is None or raised is not None:  # a label's expected rate holds for one threshold
            profile = drift.profile(rows.model_inputs(), scored.scores, manifest)
    checks = {
        "parity": converted.parity,
        "validation": validation and asdict(validation),
        "min_precision": request.min_precision,
        "probes": probes(converted.bundle, converted.classifier),
    }
    return _Finished(replace(converted.bundle, manifest=manifest, checks=checks, profile=profile), validation, raised)


def _check_loss(validation: Validation, request: _Request) -> None:
    before, after = validation.macro_f1_fp32, validation.macro_f1
    allowed = _USUAL_F1_LOSS if request.max_f1_loss is None else request.max_f1_loss
    if before - after > allowed:
        advice = "name more texts with --vocabulary-from" if request.trim else "export in fp32"
        raise GluError(
            f"With {' and '.join(request.lossy_flags)}, validation macro-F1 falls from {before:.4f} to {after:.4f}, by "
            f"more than {allowed:g}, and the labels of {validation.changed:.1%} of texts change. "
            f"Nothing was written; {advice}, or allow more with glu-fast export --max-f1-loss."
        )


def _batches(scans: list[Scan]) -> Iterator[list[Text]]:
    from glu_fast.tables import scan_datasets

    for scan in scans:
        for batch in scan_datasets(scan):
            yield batch.model_inputs()

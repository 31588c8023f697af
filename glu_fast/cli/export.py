"""`glu-fast export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from glu_serving.errors import listing

from ..tables import ReadOptions
from ._console import (
    Force,
    Fp16,
    Int8,
    Json,
    TrimVocabulary,
    TrustRemoteCode,
    bundle_precision,
    print_json,
    print_table,
    say,
)
from ._table_options import table_options

_MOST_LABELS_SHOWN = 40


@table_options
def export(
    model: Annotated[str, typer.Argument(metavar="RUN", help="A run, or a Hugging Face classifier's folder or name.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="BUNDLE", help="The folder to write.")],
    options: ReadOptions,
    int8: Int8 = False,
    fp16: Fp16 = False,
    trim_vocabulary: TrimVocabulary = False,
    vocabulary_from: Annotated[
        list[str] | None, typer.Option(metavar="DATA", help="More texts whose tokens stay. Implies --trim-vocabulary.")
    ] = None,
    min_precision: Annotated[
        float | None, typer.Option(metavar="X", help="Raise the thresholds until each label has this precision.")
    ] = None,
    valid: Annotated[
        list[str] | None,
        typer.Option(metavar="DATA", help="Labelled rows for the checks. The run's own if left out."),
    ] = None,
    max_f1_loss: Annotated[
        float | None, typer.Option(metavar="X", help="The macro-F1 that the bundle may lose.  [default: 0.01]")
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="The Hugging Face model's task: multilabel or single-label.")
    ] = None,
    pair: Annotated[bool, typer.Option("--pair", help="The Hugging Face model reads pairs of texts.")] = False,
    trust_remote_code: TrustRemoteCode = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Turn a run into an ONNX bundle, checked against PyTorch."""
    import glu_export

    result = glu_export.export(
        model,
        output,
        precision=bundle_precision(int8, fp16),
        trim_vocabulary=trim_vocabulary,
        vocabulary_from=vocabulary_from or None,
        min_precision=min_precision,
        valid=valid or None,
        options=options,
        max_f1_loss=max_f1_loss,
        task=task,
        pair=pair,
        trust_remote_code=trust_remote_code,
        force=force,
    )
    if as_json:
        return print_json(result.to_dict())
    say(f"Wrote {result.folder}: {result.precision}, {result.size_on_disk / 1e6:,.1f} MB.")
    if result.task_guessed:
        _say_guess(result.task)
    say(f"In fp32 its probabilities are within {result.parity:.1g} of PyTorch's.")
    if result.footprint:
        _say_footprint(result.footprint)
    if vocabulary := result.vocabulary:
        say(
            f"It keeps {vocabulary.tokens:,} of {vocabulary.tokens_before:,} tokens. The validation texts did not "
            f"choose them, and {vocabulary.respelled:.1%} of those have a word that is now spelled from other pieces."
        )
    if result.validation:
        _say_validation(result.validation)
    if result.min_precision:
        _say_thresholds(result.min_precision)


def _say_guess(task: str) -> None:
    if task == "single-label":
        meaning = "a softmax, and one label for each text. If a text can have several, add --task multilabel"
    else:
        meaning = "a sigmoid of its one output. Confirm that with --task multilabel"
    say(f"The model does not state its task, so it was guessed to be {task}: {meaning}.")


def _say_footprint(footprint: Any) -> None:
    memory = f" and peaked at {footprint.memory_mib:,.0f} MiB of memory" if footprint.memory_mib else ""
    cores = "1 core" if footprint.threads == 1 else f"{footprint.threads} cores"
    say(f"A fresh process loaded it in {footprint.load_seconds:.2f} s{memory}.")
    say(
        f"On {cores if footprint.device == 'cpu' else footprint.device}, the latency for one text was "
        f"{footprint.latency_ms:,.2f} ms, and in bulk it labelled {footprint.texts_a_second:,.0f} texts a second."
    )


def _say_validation(check: Any) -> None:
    scores = {"macro-F1": (check.macro_f1_fp32, check.macro_f1), "micro-F1": (check.micro_f1_fp32, check.micro_f1)}
    rows = [(name, before, after, after - before) for name, (before, after) in scores.items()]
    say()
    print_table([f"{check.rows:,} validation rows", "model", "bundle", "change"], rows)
    say(f"The labels of {check.changed:.1%} of the texts changed.")


def _say_thresholds(raised: Any) -> None:
    reached = [record for record in raised.records() if record["threshold"] < 1]
    reached.sort(key=lambda record: -record["rows"])
    say()
    say(f"On the validation rows, {raised.headline()}.")
    if reached:
        header = [name.replace("_", " ") for name in reached[0]]
        print_table(header, [list(record.values()) for record in reached[:_MOST_LABELS_SHOWN]])
    if raised.unreachable:
        names = listing(raised.unreachable, _MOST_LABELS_SHOWN)
        say(f"These labels cannot be shown to reach it, so the bundle never gives them: {names}.")
    if max(len(reached), len(raised.unreachable)) > _MOST_LABELS_SHOWN:
        say("--json lists every label.")

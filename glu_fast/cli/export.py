"""`glu-fast export`."""

from pathlib import Path
from typing import Annotated

import typer

from glu_serving.errors import GluError

from ..tables import ReadOptions
from ._console import Force, Json, print_json, print_table, say
from ._table_options import table_options


@table_options
def export(
    model: Annotated[str, typer.Argument(metavar="RUN", help="A run, or a Hugging Face classifier's folder or name.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="BUNDLE", help="The folder to write.")],
    options: ReadOptions,
    int8: Annotated[bool, typer.Option("--int8", help="Quantise, for CPUs.")] = False,
    fp16: Annotated[bool, typer.Option("--fp16", help="Use half precision, for GPUs.")] = False,
    valid: Annotated[
        list[str] | None,
        typer.Option(metavar="DATA", help="Labelled rows that check --int8 or --fp16. The run's own if left out."),
    ] = None,
    max_f1_loss: Annotated[float, typer.Option(metavar="X", help="The macro-F1 that they may lose.")] = 0.01,
    pair: Annotated[bool, typer.Option("--pair", help="The Hugging Face model reads pairs of texts.")] = False,
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Let the model run code of its own.")
    ] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Turn a run into an ONNX bundle, checked against PyTorch."""
    import glu_export

    if int8 and fp16:
        raise GluError("Choose one of --int8, for CPUs, and --fp16, for GPUs.")
    result = glu_export.export(
        model,
        output,
        precision="int8" if int8 else "fp16" if fp16 else "fp32",
        valid=valid or None,
        options=options,
        max_f1_loss=max_f1_loss,
        pair=pair,
        trust_remote_code=trust_remote_code,
        force=force,
    )
    if as_json:
        return print_json(result.to_dict())
    say(f"Wrote {result.folder}: {result.precision}, {result.size / 1e6:,.1f} MB of weights.")
    say(f"In fp32 its probabilities are within {result.parity:.1g} of PyTorch's.")
    if check := result.validation:
        scores = {"macro-F1": (check.macro_f1_fp32, check.macro_f1), "micro-F1": (check.micro_f1_fp32, check.micro_f1)}
        rows = [(name, before, after, after - before) for name, (before, after) in scores.items()]
        say()
        print_table([f"{check.rows:,} validation rows", "fp32", result.precision, "change"], rows)
        say(f"The labels of {check.changed:.1%} of the texts changed.")

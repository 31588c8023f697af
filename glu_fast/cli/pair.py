"""`glu-fast pair`."""

from pathlib import Path
from typing import Annotated

import typer

from glu_training.settings import DEFAULT_MODEL, DEVICES, PRECISIONS

from ..tables import ReadOptions
from ._console import Force, Json, Report, Seed, TrustRemoteCode, print_json, say
from ._table_options import Data, table_options


@table_options
def pair(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The table of pairs to write.")],
    options: ReadOptions,
    model: Annotated[str, typer.Option(metavar="NAME", help="A Hugging Face encoder or folder.")] = DEFAULT_MODEL,
    rounds: Annotated[int, typer.Option(metavar="N", help="Shuffles; each puts every text in one pair.")] = 1,
    threshold: Annotated[
        float | None, typer.Option(metavar="X", help="The cosine from which a pair is similar.  [default: the mean]")
    ] = None,
    threshold_from: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use the threshold of these pairs, such as the training part's.")
    ] = None,
    device: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(DEVICES)}.")] = "auto",
    precision: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(PRECISIONS)}.")] = "auto",
    trust_remote_code: TrustRemoteCode = False,
    report: Report = None,
    seed: Seed = 0,
    force: Force = False,
    json: Json = False,
) -> None:
    """Put texts in pairs, model-labelled as similar or not by their cosine."""
    from glu_training import pairing

    pairs = pairing.pair(
        data,
        output,
        options,
        model=model,
        rounds=rounds,
        threshold=threshold,
        threshold_from=threshold_from,
        report=report,
        seed=seed,
        device=device,
        precision=precision,
        trust_remote_code=trust_remote_code,
        force=force,
    )
    summary = pairs.to_dict()
    if json:
        return print_json({"output": output, "labels": "model-labelled", **summary})
    say("Cosine: lowest {lowest:.4f}, highest {highest:.4f}, mean {mean:.4f}.".format(**summary))
    say(pairs.sketch())
    say(
        "Wrote {pairs:,} model-labelled pairs to {0}; {similar:,} are similar, at {threshold} or above.".format(
            output, **summary
        )
    )

"""`glu-fast audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from glu_serving.errors import GluError

from ..core.near_copies import NEAR_COPIES
from ..tables import ReadOptions
from ._console import Force, Json, Seed, TrustRemoteCode, print_json, say
from ._near_copies import NearCopies
from ._table_options import Data, table_options


@table_options
def audit(
    data: Data,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The rows to review, such as review.xlsx.")
    ],
    options: ReadOptions,
    model: Annotated[
        Path | None, typer.Option(metavar="RUN|BUNDLE", help="Score with this model, not a quick linear one.")
    ] = None,
    all_rows: Annotated[bool, typer.Option("--all-rows", help="Write every row, not only those to review.")] = False,
    near_copies: NearCopies = NEAR_COPIES,
    seed: Seed = 0,
    device: Annotated[str, typer.Option(metavar="NAME", help="For --model: auto, cpu or cuda.")] = "auto",
    trust_remote_code: TrustRemoteCode = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """List the rows whose labels are likely wrong or missing, most suspicious first."""
    from ..auditing import audit_files

    source: Any = data
    opened = None
    if model is not None:
        from glu_training.held_out import read_for
        from glu_training.scoring import open_model

        if not model.is_dir():
            raise GluError(f"--model takes the folder of a run or a bundle, and {model} is not a folder.")
        opened = open_model(model, device, trust_remote_code)
        source = read_for(opened, data, options)
        options = source.options
    result = audit_files(
        source, output, options, model=opened, all_rows=all_rows, near_copies=near_copies, seed=seed, force=force
    )
    if json:
        print_json(result.to_dict() | {"output": output})
        return
    for finding in result.findings():
        say(finding)
    advice = "Read it from the top, and correct the labels in your own data." if len(result.rows) else ""
    say(f"Wrote {len(result.rows):,} of the rows to {output}. {advice or 'To rank them all, add --all-rows.'}")

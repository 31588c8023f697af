"""The flag `--near-copies`, for every command that holds rows out."""

from typing import Annotated

import typer

from glu_serving.errors import GluError

from ..core.near_copies import LOWEST_BOUND, check_near_copies

NEAR_COPIES_HELP = "Texts whose word pairs overlap this much are copies. With off, only identical texts are."


def parse_near_copies(text: str | float) -> float:
    """The value of `near_copies` for a number or "off"."""
    try:
        bound = 0.0 if str(text).strip().lower() == "off" else float(text)
        check_near_copies(bound)
    except ValueError, GluError:
        raise typer.BadParameter(
            f"write a number from {LOWEST_BOUND} to 1, or off", param_hint="--near-copies"
        ) from None
    return bound


NearCopies = Annotated[
    float, typer.Option("--near-copies", metavar="X|off", parser=parse_near_copies, help=NEAR_COPIES_HELP)
]

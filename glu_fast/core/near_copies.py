"""The setting `near_copies`, in a module that `--help` can import."""

from numbers import Real
from typing import Any

from glu_serving.errors import GluError

NEAR_COPIES = 0.8  # the Jaccard index of their word pairs from which two texts are copies; 0 is off
LOWEST_BOUND = 0.5


def check_near_copies(value: Any) -> None:
    """Refuse a `near_copies` that is neither 0 nor a Jaccard index that copies can be found for."""
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, Real) or not (number == 0 or LOWEST_BOUND <= number <= 1):
        raise GluError(
            f"near_copies must be a number from {LOWEST_BOUND} to 1, or 0 to keep only identical texts together; "
            f"got {value!r}."
        )

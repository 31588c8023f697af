"""Checks of the numbers that users give as settings."""

import math
from numbers import Integral, Real
from typing import Any

from glu_serving.errors import GluError


def check_number(name: str, value: Any, least: int, *, whole: bool = True) -> None:
    """Refuse a setting that is not a finite number of at least `least`."""
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, Integral if whole else Real) or not least <= number < math.inf:
        raise GluError(f"{name} must be a {'whole ' if whole else ''}number, {least} or more; got {value!r}.")


def check_keep(keep: Any, *, grows: bool = False) -> None:
    """Refuse a `keep` that is not None, a row count, or a fraction on the right side of 1."""
    if keep is None:
        return
    size: Any = keep
    if isinstance(keep, Integral):
        fits = size >= 1 and not isinstance(keep, bool)
    else:
        fits = isinstance(keep, Real) and (1 <= size < math.inf if grows else 0 < size <= 1)
    if not fits:
        fraction = "a factor of 1.0 or more, such as 1.25" if grows else "a fraction above 0 and up to 1.0"
        raise GluError(f"keep must be {fraction}, or a whole number of rows; got {keep!r}.")


def count_added(method: str, keep: Any, n_rows: int, default_share: float) -> int:
    """How many rows an oversampler adds to `n_rows` to reach `keep`, which is a factor, a row count or None."""
    check_keep(keep, grows=True)
    if keep is None:
        return int(default_share * n_rows)
    size: Any = keep if isinstance(keep, Integral) else keep * n_rows
    check_growth("keep", size, n_rows)
    if size < n_rows:
        raise GluError(f"{method} only adds rows, so keep must be at least the {n_rows:,} there are; got {size:,}.")
    return round(size) - n_rows


def check_growth(setting: str, wanted: float, n_rows: int) -> None:
    """Refuse to oversample beyond 100 times the input, or a million rows if that is more."""
    if wanted > (most := max(100 * n_rows, 1_000_000)):
        raise GluError(f"{setting} asks for {wanted:,.0f} rows; oversampling gives at most {most:,} here. Lower it.")

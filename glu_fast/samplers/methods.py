"""Every multilabel resampling method behind one set of settings. Light to import: samplers load on use."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from glu_serving.errors import GluError

if TYPE_CHECKING:
    from ._base import Sampler

_PAPER_RULE = ("ratio_baseline", "min_member", "headroom")
_GLU = ("keep", "select", *_PAPER_RULE)

# Each method's sampler, and the settings that it reads besides the seed.
_SAMPLERS = {
    "glu": ("GroupLevelUnderSampler", _GLU),
    "single-label": ("SingleLabelSampler", ("keep",)),
    "random": ("RandomSampler", ("keep",)),
    "nearmiss": ("LabelwiseNearMiss", ("keep",)),
    "lp-rus": ("LabelSetUnderSampler", ("keep",)),
    "ml-rus": ("LabelUnderSampler", ("keep",)),
    "ml-ros": ("LabelOverSampler", ("keep",)),
    "hybrid": ("HybridSampler", (*_GLU, "floor")),
}
METHODS = tuple(_SAMPLERS)
SELECTIONS = ("auto", "nearmiss2", "mean", "herding", "random")


@dataclass(frozen=True)
class Resampling:
    """A method and its settings. `dataclasses.asdict` gives JSON, and `Resampling(**saved)` reads it back.

    `keep` is the size of the result: a float is a fraction of the rows and an int is a row count. (The hybrid's
    copies come on top.) A setting that the method would ignore is refused.

    >>> Resampling(method="random", keep=0.5).sampler()
    RandomSampler(keep=0.5)
    """

    method: str = "glu"
    keep: float | int | None = None
    select: str = "auto"
    ratio_baseline: float = 10
    min_member: int = 10
    headroom: float = 0.2
    floor: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in (("method", METHODS), ("select", SELECTIONS)):
            if getattr(self, name) not in choices:
                raise GluError(f"{name} must be one of {', '.join(choices)}; got {getattr(self, name)!r}.")
        check_keep(self.keep, grows=self.method == "ml-ros")
        for name in ("ratio_baseline", "headroom"):
            check_number(name, getattr(self, name), 0, whole=False)
        for name, least in (("min_member", 1), ("floor", 1), ("seed", 0)):
            check_number(name, getattr(self, name), least)
        for name in self._changed():
            if name not in _SAMPLERS[self.method][1]:
                raise GluError(f"{name} does not apply to the method {self.method}; leave it out.")
            if name in _PAPER_RULE and self.keep is not None:
                raise GluError(f"{name} belongs to the paper's rule, which keep replaces; give one or the other.")

    def _changed(self) -> list[str]:
        settings = (field for field in fields(self) if field.name not in ("method", "seed"))
        return [field.name for field in settings if getattr(self, field.name) != field.default]

    def flags(self) -> list[str]:
        """The command-line flags that give these settings, without the seed."""
        names = ["method", *self._changed()]
        return [word for name in names for word in (f"--{name.replace('_', '-')}", str(getattr(self, name)))]

    def sampler(self) -> Sampler:
        """A new scikit-learn estimator with `fit_resample`."""
        from .. import samplers

        name, settings = _SAMPLERS[self.method]
        return getattr(samplers, name)(
            **{setting: getattr(self, setting) for setting in settings}, random_state=self.seed
        )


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


def check_growth(setting: str, wanted: float, n_rows: int) -> None:
    """Refuse to oversample beyond 100 times the input, or a million rows if that is more."""
    if wanted > (most := max(100 * n_rows, 1_000_000)):
        raise GluError(f"{setting} asks for {wanted:,.0f} rows; oversampling gives at most {most:,} here. Lower it.")

"""Every multilabel resampling method behind one set of settings. Light to import: samplers load on use."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, NamedTuple

from glu_serving.errors import GluError

from ..core.checks import check_keep, check_number
from ..glu.rule import Rule

if TYPE_CHECKING:
    from ._base import Sampler

_PAPER_RULE = ("ratio_baseline", "min_member", "headroom")
_GLU = ("keep", "select", *_PAPER_RULE)


class _Method(NamedTuple):
    sampler: str  # the class's name
    settings: tuple[str, ...]  # those that it reads, besides the seed
    needs_texts: bool


_METHODS = {
    "glu": _Method("GroupLevelUnderSampler", _GLU, needs_texts=True),
    "single-label": _Method("SingleLabelSampler", ("keep",), needs_texts=False),
    "random": _Method("RandomSampler", ("keep",), needs_texts=False),
    "nearmiss": _Method("LabelwiseNearMiss", ("keep",), needs_texts=True),
    "lp-rus": _Method("LabelSetUnderSampler", ("keep",), needs_texts=False),
    "ml-rus": _Method("LabelUnderSampler", ("keep",), needs_texts=False),
    "ml-ros": _Method("LabelOverSampler", ("keep",), needs_texts=False),
    "hybrid": _Method("HybridSampler", (*_GLU, "floor"), needs_texts=True),
}
METHODS = tuple(_METHODS)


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
        if self.method not in METHODS:
            raise GluError(f"method must be one of {', '.join(METHODS)}; got {self.method!r}.")
        check_keep(self.keep, grows=self.method == "ml-ros")
        check_number("floor", self.floor, 1)
        Rule(select=self.select, seed=self.seed, **{name: getattr(self, name) for name in _PAPER_RULE})  # checks them
        for name in self._changed():
            if name not in _METHODS[self.method].settings:
                raise GluError(f"{name} does not apply to the method {self.method}; leave it out.")
            if name in _PAPER_RULE and self.keep is not None:
                raise GluError(f"{name} belongs to the paper's rule, which keep replaces; give one or the other.")

    @property
    def needs_texts(self) -> bool:
        """Whether the method looks at the texts. The others choose rows by their labels alone."""
        return _METHODS[self.method].needs_texts

    def _changed(self) -> list[str]:
        settings = (field for field in fields(self) if field.name not in ("method", "seed"))
        return [field.name for field in settings if getattr(self, field.name) != field.default]

    def flags(self) -> list[str]:
        """The command-line flags that give these settings, without the seed."""
        names = ["method", *self._changed()]
        return [word for name in names for word in (f"--{name.replace('_', '-')}", str(getattr(self, name)))]

    def rule(self) -> Rule:
        """The settings that GLU's passes read."""
        return Rule(**{field.name: getattr(self, field.name) for field in fields(Rule)})

    def sampler(self) -> Sampler:
        """A new scikit-learn estimator with `fit_resample`."""
        from .. import samplers

        method = _METHODS[self.method]
        settings = {name: getattr(self, name) for name in method.settings}
        return getattr(samplers, method.sampler)(**settings, random_state=self.seed)

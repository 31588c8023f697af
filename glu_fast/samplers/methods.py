"""Every multilabel method that chooses rows, behind one set of settings. Light to import: samplers load on use."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, NamedTuple

from glu_serving.errors import GluError

from ..core.checks import check_keep, check_number
from ..glu.rule import Rule
from ._settings import PAPER_RULE, check_label_distance, check_neighbours, check_one_rule

if TYPE_CHECKING:
    from ._base import Sampler

_GLU = ("keep", "select", *PAPER_RULE)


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
    "mlenn": _Method("MLeNN", ("n_neighbors", "label_distance"), needs_texts=True),
    "mltl": _Method("MLTL", ("label_distance",), needs_texts=True),
    "mlul": _Method("MLUL", ("keep", "n_neighbors"), needs_texts=True),
}
METHODS = tuple(_METHODS)

# A method's result is rows of its input, unchanged. These samplers give something else.
_PYTHON_ONLY = {
    "mlsmote": "makes up feature vectors, which have no text",
    "mlsol": "makes up feature vectors, which have no text",
    "remedial": "gives a text twice, each time without some of its labels, so a file of its rows would be wrong",
}


@dataclass(frozen=True)
class Resampling:
    """A method and its settings. `dataclasses.asdict` gives JSON, and `Resampling(**saved)` reads it back.

    `keep` is the size of the result: a float is a fraction of the rows and an int is a row count. (The hybrid's
    copies come on top.) A setting that is None takes the method's own default, and one that the method would ignore
    is refused.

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
    n_neighbors: int | None = None
    label_distance: float | None = None

    def __post_init__(self) -> None:
        if reason := _PYTHON_ONLY.get(str(self.method).lower()):
            name = self.method.upper()
            raise GluError(f"{name} {reason}. It runs from Python only, as glu_fast.samplers.{name}.")
        if self.method not in METHODS:
            raise GluError(f"method must be one of {', '.join(METHODS)}; got {self.method!r}.")
        check_keep(self.keep, grows=self.method == "ml-ros")
        check_number("floor", self.floor, 1)
        Rule(select=self.select, seed=self.seed, **{name: getattr(self, name) for name in PAPER_RULE})  # checks them
        if self.n_neighbors is not None:
            check_neighbours(self.n_neighbors)
        if self.label_distance is not None:
            check_label_distance(self.label_distance)
        for name in self._changed():
            if name not in _METHODS[self.method].settings:
                raise GluError(f"{name} does not apply to the method {self.method}; leave it out.")
        check_one_rule(asdict(self))

    @property
    def needs_texts(self) -> bool:
        """Whether the method looks at the texts. The others choose rows by their labels alone."""
        return _METHODS[self.method].needs_texts

    @property
    def takes_keep(self) -> bool:
        """Whether the size of the result can be set. The methods that clean decide it themselves."""
        return "keep" in _METHODS[self.method].settings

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

    def sampler(self, n_jobs: int | None = -1) -> Sampler:
        """A new scikit-learn estimator with `fit_resample`, which uses `n_jobs` threads at most; -1 is every core."""
        from .. import samplers

        method = _METHODS[self.method]
        settings = {name: getattr(self, name) for name in method.settings if getattr(self, name) is not None}
        if method.needs_texts:  # the others have no work to share among threads
            settings["n_jobs"] = n_jobs
        return getattr(samplers, method.sampler)(**settings, random_state=self.seed)

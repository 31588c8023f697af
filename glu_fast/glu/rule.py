"""How many rows of each label set GLU keeps, and which. Light enough for `--help` to import."""

from dataclasses import dataclass

from glu_serving.errors import GluError

from ..core.checks import check_keep, check_number

SELECTIONS = ("auto", "nearmiss2", "mean", "herding", "random")


@dataclass(frozen=True, kw_only=True)
class Rule:
    """The paper's rule, or with `keep` the budget rule. `GroupLevelUnderSampler` describes each setting."""

    keep: float | int | None = None
    select: str = "auto"
    ratio_baseline: float = 10
    min_member: int = 10
    headroom: float = 0.2
    seed: int = 0

    def __post_init__(self) -> None:
        if self.select not in SELECTIONS:
            raise GluError(f"select must be one of {', '.join(SELECTIONS)}; got {self.select!r}.")
        check_keep(self.keep)
        check_number("ratio_baseline", self.ratio_baseline, 0, whole=False)
        check_number("headroom", self.headroom, 0, whole=False)
        check_number("min_member", self.min_member, 1)
        check_number("seed", self.seed, 0)

    @property
    def selection(self) -> str:
        """`select`, with "auto" replaced by this rule's default."""
        if self.select != "auto":
            return self.select
        return "nearmiss2" if self.keep is None else "herding"

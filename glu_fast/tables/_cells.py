"""What one label cell says: a 0 or a 1, a number, or a name."""

import re
from functools import lru_cache

from .columns import name_key, tidy

POLARITY = re.compile(r"pos|neg|neut?|(posi|nega)ti(ve|f)|ne(u)?tral|mixed|conflict|good|bad|[-+]")
_FLAGS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y", "x", "✓", "✔", "ya"], True),
    **dict.fromkeys(["", "0", "false", "f", "no", "n", "tidak"], False),
}
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_WHOLE_WITH_COMMA = re.compile(r"(-?[01]),0{1,2}")
_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+(e[-+]?[0-9]+)?")


@lru_cache(1 << 17)
def label_name(value: str) -> str:
    """A name as it is kept. The id 3.0, as a column with gaps leaves it, is 3; 007 stays 007."""
    name = tidy(value).removeprefix("__label__")
    whole = _WHOLE.fullmatch(name)
    return whole[1] if whole else name


def value_key(value: str) -> str:
    """What two spellings of one value have in common."""
    key = name_key(label_name(value))
    whole = _WHOLE_WITH_COMMA.fullmatch(key)
    return whole[1] if whole else key


def flag(value: str) -> bool | None:
    """Whether a cell of a 0/1 column is set; None if it is neither."""
    key = value_key(value)
    if key in _FLAGS:
        return _FLAGS[key]
    amount = number(key)  # as 1E+00
    return amount == 1 if amount in (0, 1) else None


def number(value: str) -> float | None:
    """The number in a cell, written with a decimal point or comma, or as a percentage; None if it holds none."""
    key = value_key(value)
    digits = key.removesuffix("%").rstrip()
    if not _NUMBER.fullmatch(digits):
        return None
    return float(digits.replace(",", ".")) / (100 if key.endswith("%") else 1)


def is_number(value: str) -> bool:
    return number(value) is not None


def is_share(value: str) -> bool:
    """Whether a cell holds a number strictly between 0 and 1."""
    return 0 < (number(value) or 0) < 1

"""What one label cell says: a 0 or a 1, a name, or a list or object written as text."""

from __future__ import annotations

import ast
import json
import re
from functools import lru_cache

from .columns import name_key, tidy

_FLAGS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y", "x", "✓", "✔", "ya"], True),
    **dict.fromkeys(["", "0", "false", "f", "no", "n", "tidak"], False),
}
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_WHOLE_WITH_COMMA = re.compile(r"([01]),0{1,2}")
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_ITEM = re.compile(rf"""\s*(?:np\.\w+\(({_QUOTED}|[^()]*)\)|({_QUOTED})|([^,;"'\s][^,;]*))\s*[,;]?""")
_NUMBERS = re.compile(r"[-0-9.\s]+")

# Which cells `parse_collection` takes, for Arrow's regular expressions. A name such as "(none)" is not one.
COLLECTION = r"""^\s*(\[.*\]\s*$|\{.*\}\s*$|[\[{]\s*["']|\(\s*["'].*\)\s*$|\([\d\s,]*\)\s*$|set\(\)\s*$)"""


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
    if key not in _FLAGS and is_number(key):  # as 1E+00
        return {0.0: False, 1.0: True}.get(float(key.replace(",", ".")))
    return _FLAGS.get(key)


def is_number(value: str) -> bool:
    return re.fullmatch(r"[-+]?[0-9]*[.,]?[0-9]+(e[-+]?[0-9]+)?", value_key(value)) is not None


@lru_cache(1 << 14)
def parse_collection(cell: str) -> list[str] | dict[str, str]:
    """A list, tuple, set or object as JSON, Python, NumPy or PostgreSQL prints it. ValueError if it is none."""
    cell = cell.strip()
    if cell == "set()":
        return []
    if cell[0] + cell[-1] not in ("[]", "{}", "()"):
        raise ValueError(cell)
    try:
        parsed = json.loads(cell)
    except (ValueError, RecursionError):
        parsed = _literal(cell) if re.match(rf"\{{\s*({_QUOTED}|\d+)\s*:", cell) else _items(cell[1:-1].strip())
    if isinstance(parsed, dict):
        return {str(key): _text(value) for key, value in parsed.items()}
    return [_text(item) for item in parsed]


def _items(inner: str) -> list[object]:
    """Python would join the neighbouring strings of NumPy's ['a' 'b'] into one."""
    if _NUMBERS.fullmatch(inner):
        return [number.rstrip(".") for number in inner.split()]
    items: list[object] = []
    at = 0
    while at < len(inner):
        if not (match := _ITEM.match(inner, at)):
            raise ValueError(inner)
        item, at = match[match.lastindex or 0], match.end()
        if item[:1] in ("'", '"'):
            items.append(_literal(item) if "\\" in item else item[1:-1])
        elif item[:1] in ("[", "{", "("):
            raise ValueError(inner)
        elif item.strip() not in ("None", "NULL", "nan"):
            items.append(item)
    return items


def _literal(text: str) -> object:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(text) from None


def _text(value: object) -> str:
    if isinstance(value, list | dict | tuple | set):
        raise ValueError(value)
    return "" if value is None or value != value else str(value)

"""Lists and objects that were saved as text, as JSON, Python, NumPy, PyTorch, R or PostgreSQL prints them."""

import ast
import json
import re
from functools import lru_cache
from typing import Any

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_ITEM = re.compile(rf"""\s*(?:np\.\w+\(({_QUOTED}|[^()]*)\)|({_QUOTED})|([^,;"'\s][^,;]*))\s*[,;]?""")
_NUMBERS = re.compile(r"[-+0-9.e\s]*[0-9.]")
_STARTS_OBJECT = re.compile(rf"(\[\s*)?\{{\s*({_QUOTED}|\d+)\s*:")
_CALL = re.compile(r"[\w.]+\(\s*([\[{].*[\]}])\s*(?:,\s*\w+=[^\[\]]*)?\)", re.DOTALL)  # tensor([0, 1], device=...)
_NOTHING = r"(?:set|frozenset|c|list)\(\)|(?:character|integer|numeric)\(0\)"
_TAGS = r"(?:<[^<>]+>)+"  # as Stack Exchange writes them
_NAME_KEYS = ("name", "label", "category", "aspect", "tag", "title", "text", "value", "id")
_VALUE_KEYS = ("polarity", "sentiment", "score", "confidence", "probability", "value")

# Which cells `parse_collection` takes, for Python's and Arrow's regular expressions. A name such as "(none)" is none.
COLLECTION = "(?s)^\\s*(?:{})".format(
    "|".join(
        [
            r"\[.*\]\s*$",
            r"\{.*\}\s*$",
            r"""[\[{]\s*["']""",  # one that was cut short, which is then reported
            r"""c?\(\s*["'].*\)\s*$""",
            r"c?\([-\d\s,.]*\)\s*$",
            r"[\w.]+\(\s*[\[{].*\)\s*$",
            rf"(?:{_NOTHING}|{_TAGS})\s*$",
        ]
    )
)


@lru_cache(1 << 14)
def parse_collection(cell: str) -> list[str] | dict[str, str]:
    """The items of a list, or the value of each name in an object. ValueError if the cell is neither."""
    cell = cell.strip()
    if re.fullmatch(_NOTHING, cell):
        return []
    if re.fullmatch(_TAGS, cell):
        return [] if cell == "<NA>" else cell[1:-1].split("><")
    if call := _CALL.fullmatch(cell):
        cell = call[1]
    cell = cell.removeprefix("c")
    if cell[:1] + cell[-1:] not in ("[]", "{}", "()"):
        raise ValueError(cell)
    try:
        parsed = json.loads(cell)
    except ValueError, RecursionError:
        parsed = _literal(cell) if _STARTS_OBJECT.match(cell) else _items(cell[1:-1].strip())
    if isinstance(parsed, dict) and list(parsed) == ["choices"] and isinstance(parsed["choices"], list):
        parsed = parsed["choices"]  # as Label Studio writes several
    if isinstance(parsed, dict):
        return {str(key): _text(value) for key, value in parsed.items()}
    if parsed and all(isinstance(item, dict) for item in parsed):
        return _of_objects(parsed)
    return [_text(item) for item in parsed]


def _of_objects(objects: list[dict[str, Any]]) -> list[str] | dict[str, str]:
    """Objects such as {"name": "food", "score": 1}, each of which names a label and may give it a value."""
    values = {}
    for item in objects:
        keys = {str(key).lower(): value for key, value in item.items() if value is not None}
        name_key = next((key for key in _NAME_KEYS if key in keys), None)
        if name_key is None:
            raise ValueError(item)
        value_key = next((key for key in _VALUE_KEYS if key in keys and key != name_key), None)
        values[_text(keys[name_key])] = None if value_key is None else _text(keys[value_key])
    if all(value is None for value in values.values()):
        return list(values)
    return {name: "1" if value is None else value for name, value in values.items()}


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
        elif item[:1] in ("[", "{", "(") or item.strip() == "...":  # the dots stand where printing left items out
            raise ValueError(inner)
        elif item.strip() not in ("None", "NULL", "nan"):
            items.append(item.strip().rstrip(".") if _NUMBERS.fullmatch(item.strip()) else item)
    return items


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except SyntaxError, TypeError, RecursionError, MemoryError:
        raise ValueError(text) from None


def _text(value: object) -> str:
    if isinstance(value, list | dict | tuple | set):
        raise ValueError(value)
    return "" if value is None or value != value else str(value)

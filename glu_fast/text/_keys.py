"""Which row of a label sheet a file's name points to. When in doubt, none."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from glu_serving.errors import GluError

Key = tuple[str, ...]

_PART = re.compile(r"\d+|[^\W\d_]+")
_NUMBER = re.compile(r"(\d+|[1-9]\d{0,2}(?:[., ]\d{3})+)(?:[.,]00?)?")  # as a spreadsheet shows it: 222,300,020.0
_EXTENSION = re.compile(r"\.(pdf|txt|md)$")


class KeyIndex:
    """Keys compare as runs of digits and letters, so case, separators and leading zeros do not count."""

    def __init__(self, keys: Sequence[str], pattern: str | None = None) -> None:
        try:
            self._pattern = None if pattern is None else re.compile(pattern)
        except re.error as error:
            raise GluError(f"The key pattern {pattern!r} is not a regular expression: {error}.") from None
        self._spelled = [_parts(key) for key in keys]
        self._rows: dict[Key, list[int]] = defaultdict(list)
        for row, parts in enumerate(self._spelled):
            if parts:
                self._rows[_loose(parts)].append(row)
        self._sizes = {len(key) for key in self._rows}
        self._digits = min(filter(None, map(_longest_number, self._rows)), default=0)

    def find(self, name: str) -> tuple[list[int], str]:
        """The rows whose key `name` holds, and unless there is exactly one, why the file cannot be joined."""
        if self._pattern is None:
            found, doubtful = self._search(_parts(name))
        elif match := self._pattern.search(name):
            found, doubtful = [_parts(match[1 if self._pattern.groups else 0] or "")], False
        else:
            return [], "its name does not match the key pattern"
        if doubtful or len(found) > 1:
            return [], "its name holds several possible keys; choose one with --key-pattern"
        rows = self._rows.get(_loose(found[0]), []) if found else []
        if len(rows) > 1:  # 007 and 7 are two keys in a sheet that has both
            rows = [row for row in rows if self._spelled[row] == found[0]] or rows
        return rows, "" if len(rows) == 1 else "its key is in several label rows" if rows else "no label row"

    def _search(self, parts: Key) -> tuple[list[Key], bool]:
        """A key with no number must be the whole name. Another number of a key's length makes a match doubtful."""
        loose = _loose(parts)
        if loose in self._rows:
            return [parts], False
        spans = [
            slice(start, start + size)
            for size in self._sizes
            for start in range(len(parts) - size + 1)
            if loose[start : start + size] in self._rows and _longest_number(loose[start : start + size])
        ]
        others = [loose[: span.start] + loose[span.stop :] for span in spans]
        return [parts[span] for span in spans], any(_longest_number(rest) >= self._digits for rest in others)


def _parts(text: str) -> Key:
    text = _EXTENSION.sub("", unicodedata.normalize("NFKC", text).casefold().strip())
    number = _NUMBER.fullmatch(text)
    return (re.sub(r"\D", "", number[1]),) if number else tuple(_PART.findall(text))


def _loose(parts: Key) -> Key:
    return tuple(part.lstrip("0") or "0" for part in parts)


def _longest_number(parts: Key) -> int:
    return max((len(part) for part in parts if part.isdigit()), default=0)

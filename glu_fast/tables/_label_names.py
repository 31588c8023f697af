"""The names of label ids, as --label-names gives them."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from glu_serving.errors import GluError, listing

from ._label_reader import check_label_count
from .columns import name_key, tidy
from .options import ReadOptions


def read_label_names(options: ReadOptions) -> dict[str, str]:
    """Each id with its name, in the order of the ids."""
    source = f"--label-names {options.names_file or ''}".rstrip()
    try:
        content = _content(options)
    except OSError as error:
        raise GluError(f"{source}: {error.strerror}.") from None
    except UnicodeError:
        raise GluError(f"{source} is not {options.encoding} text. Give its --encoding.") from None
    except json.JSONDecodeError as error:
        raise GluError(f"{source} is not valid JSON: {error}.") from None
    pairs = _ids_and_names(content)
    if not pairs:
        raise GluError(
            f"{source} must hold one name a line, a JSON list of names, or a JSON object from id to name or name to id."
        )
    if nameless := [str(label_id) for label_id, name in pairs if not name]:
        raise GluError(f"{source} has no name for id {listing(nameless)}.")
    for values in ([name_key(name) for _, name in pairs], [str(label_id) for label_id, _ in pairs]):
        if repeated := [value for value, count in Counter(values).items() if count > 1]:
            raise GluError(f"{source} has {listing(repeated)} more than once.")
    check_label_count(len(pairs))
    return {str(label_id): name for label_id, name in sorted(pairs)}


def with_names_inside(options: ReadOptions) -> ReadOptions:
    """The same options, which no longer need their file of names."""
    if options.names_file is None:
        return options
    return replace(options, label_names=json.dumps(read_label_names(options), ensure_ascii=False))


def _content(options: ReadOptions) -> Any:
    if options.names_file is None:
        return json.loads(options.label_names or "")
    path = Path(options.names_file)
    text = path.read_text("utf-8-sig" if options.is_utf8 else options.encoding)
    return json.loads(text) if path.suffix.lower() == ".json" or text.lstrip().startswith("{") else text.splitlines()


def _ids_and_names(content: Any) -> list[tuple[int, str]]:
    if isinstance(content, list):
        return list(enumerate(name for line in content if (name := tidy(str(line)))))
    if not isinstance(content, dict):
        return []
    content = content.get("id2label", content)  # a model's config.json
    items = [(str(key), value) for key, value in content.items()] if isinstance(content, dict) else []
    if all(key.removeprefix("-").isdecimal() and isinstance(value, str) for key, value in items):
        return [(int(key), tidy(value)) for key, value in items]
    if all(str(value).removeprefix("-").isdecimal() for _, value in items):
        return [(int(value), tidy(key)) for key, value in items]
    return []

"""The bodies of /predict, in the shapes of Hugging Face's Text Embeddings Inference."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from .decisions import decide
from .inputs import Text
from .manifest import Manifest

ERROR_TYPES = {
    401: "Unauthorized",
    408: "Timeout",
    413: "TooLarge",
    422: "Validation",
    429: "Overloaded",
    500: "Backend",
}


class Refusal(Exception):
    """An HTTP error. Its message never quotes the request."""

    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.body = json.dumps({"error": message, "error_type": ERROR_TYPES[status]})


def read_inputs(body: bytes, pair: bool, max_texts: int) -> tuple[list[Text], bool]:
    """A request's texts, and whether it is a batch, whose answer is a list with one answer for each."""
    try:
        request = json.loads(body)
    except (ValueError, RecursionError):
        raise Refusal(422, "The body is not valid JSON in UTF-8.") from None
    if not isinstance(request, dict) or "inputs" not in request:
        raise Refusal(422, 'The body must be a JSON object with "inputs".')
    if request.get("raw_scores"):
        raise Refusal(422, "raw_scores is not supported: scores are probabilities.")
    inputs = request["inputs"]
    is_batch = isinstance(inputs, list) and not (pair and _is_strings(inputs, 2))
    if is_batch and not 1 <= len(inputs) <= max_texts:
        raise Refusal(422, f"A request takes from 1 to {max_texts} inputs; this one has {len(inputs)}.")
    return [_read_text(item, pair) for item in (inputs if is_batch else [inputs])], is_batch


def _read_text(item: Any, pair: bool) -> Text:
    if pair:
        if _is_strings(item, 2):
            return item[0], item[1]
        raise Refusal(422, 'This model reads pairs: "inputs" must be two strings, or a list of such pairs.')
    if isinstance(item, str):
        return item
    if _is_strings(item, 1):
        return item[0]
    raise Refusal(422, 'This model reads single texts: "inputs" must be a string or a list of strings.')


def _is_strings(item: Any, count: int) -> bool:
    return isinstance(item, list) and len(item) == count and all(isinstance(part, str) for part in item)


class AnswerWriter:
    """Writes every label of a text, best first, with its score and its decision."""

    def __init__(self, manifest: Manifest) -> None:
        self._task, self._thresholds = manifest.task, np.array(manifest.thresholds)
        self._aspects = manifest.aspects
        self._openings = [f'{{"label":{json.dumps(label)},"score":' for label in manifest.labels]

    def __call__(self, scores: np.ndarray, is_batch: bool) -> str:
        orders = (-scores).argsort(axis=1, kind="stable").tolist()
        rows = map(
            self._row, orders, scores.tolist(), decide(scores, self._thresholds, self._task, self._aspects).tolist()
        )
        return f"[{','.join(rows)}]" if is_batch else next(rows)

    def _row(self, order: list[int], scores: list[float], chosen: list[bool]) -> str:
        endings = (',"predicted":false}', ',"predicted":true}')
        # Nine digits give back the same float32.
        return f"[{','.join([f'{self._openings[at]}{scores[at]:.9g}{endings[chosen[at]]}' for at in order])}]"


def openapi(manifest: Manifest) -> dict[str, Any]:
    """The OpenAPI description of /predict's bodies for this model."""

    def array(items: dict[str, Any], size: int | None = None) -> dict[str, Any]:
        return {"type": "array", "items": items} | ({"minItems": size, "maxItems": size} if size else {"minItems": 1})

    def record(**properties: Any) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": list(properties)}

    def content(schema: dict[str, Any], **more: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema, **more}}}

    string = {"type": "string"}
    text = array(string, 2) if manifest.pair else string
    inputs = {"anyOf": [text, array(text if manifest.pair else {"anyOf": [string, array(string, 1)]})]}
    example = {"inputs": ["The room was clean.", "A spotless room."] if manifest.pair else "The room was clean."}
    answer = array(record(label=string, score={"type": "number"}, predicted={"type": "boolean"}))
    error = content(record(error=string, error_type=string))
    return {
        "requestBody": {"required": True, **content(record(inputs=inputs), example=example)},
        "responses": {"200": content({"anyOf": [answer, array(answer)]})}
        | {str(status): {"description": name, **error} for status, name in ERROR_TYPES.items()},
    }

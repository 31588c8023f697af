"""The bodies of /predict, in the shapes of Hugging Face's Text Embeddings Inference."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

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
CLIENT_LEFT = 499  # nginx's number for it; no client reads this status, but the metrics count it
_SCORES_A_PIECE = 8192  # of a long answer: about half a megabyte, written in a few milliseconds


class Refusal(Exception):
    """An HTTP error. Its message never quotes the request."""

    def __init__(self, status: int, message: str) -> None:
        self.status = status
        self.body = json.dumps({"error": message, "error_type": ERROR_TYPES[status]})


def read_inputs(body: bytes, pair: bool, max_texts: int) -> tuple[list[Text], bool]:
    """A request's texts, and whether it is a batch, whose answer is a list with one answer for each."""
    try:
        request = json.loads(body)
    except ValueError, RecursionError:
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

    def __init__(self, labels: Sequence[str]) -> None:
        self.rows_a_piece = max(1, _SCORES_A_PIECE // len(labels))
        names = [json.dumps(label).replace("%", "%%") for label in labels]
        # For each label, a template for when it does not apply and one for when it does. Nine digits keep a float32.
        self._templates = [
            [f'{{"label":{name},"score":%.9g,"predicted":{decision}}}'.encode() for decision in ("false", "true")]
            for name in names
        ]

    def whole(self, scores: np.ndarray, chosen: np.ndarray, is_batch: bool) -> bytes:
        """The answer for at most `rows_a_piece` texts."""
        rows = self._rows(scores, chosen)
        return b"[%b]" % rows if is_batch else rows

    def pieces(self, scores: np.ndarray, chosen: np.ndarray) -> Iterator[bytes]:
        """The answer for a batch of any size, a piece at a time."""
        for start in range(0, len(scores), self.rows_a_piece):
            rows = slice(start, start + self.rows_a_piece)
            yield (b"," if start else b"[") + self._rows(scores[rows], chosen[rows])
        yield b"]"

    def _rows(self, scores: np.ndarray, chosen: np.ndarray) -> bytes:
        orders = (-scores).argsort(axis=1, kind="stable").tolist()
        return b",".join(map(self._row, orders, scores.tolist(), chosen.tolist(), strict=True))

    def _row(self, order: list[int], scores: list[float], chosen: list[bool]) -> bytes:
        templates = self._templates
        return b"[%b]" % b",".join([templates[column][chosen[column]] % scores[column] for column in order])


def openapi(manifest: Manifest) -> dict[str, Any]:
    """The OpenAPI description of /predict for this model."""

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
        "summary": "Predict",
        "description": "Every label of each text, best first, with its score and whether it is predicted.",
        "operationId": "predict_predict_post",
        "requestBody": {"required": True, **content(record(inputs=inputs), example=example)},
        "responses": {"200": {"description": "The labels", **content({"anyOf": [answer, array(answer)]})}}
        | {str(status): {"description": name, **error} for status, name in ERROR_TYPES.items()},
    }

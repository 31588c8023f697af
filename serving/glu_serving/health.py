"""Whether the model works, and why not, in words that never quote a request."""

from __future__ import annotations

import asyncio
import logging
import math
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import GluError

if TYPE_CHECKING:
    from .classifier import Classifier

_log = logging.getLogger(__name__)
_TRIAL_TEXT = "The room was clean."
_TRUST_SECONDS = 1  # for which a success vouches for the model
_MOST_FAILURES = 5  # in a row, which make the server unhealthy even if the trial text works
_DISTRUST_SECONDS = 30  # and only so long, because an unhealthy server may get no request to redeem itself with


class Health:
    """Follows the outcome of requests. A trial text of our own tells a broken model from one bad request."""

    def __init__(self, model: Classifier) -> None:
        self._model = model
        self._trusted_until = self._distrusted_until = -math.inf
        self._failures = 0  # since the last request that succeeded
        self._one_trial = asyncio.Lock()

    def succeeded(self) -> None:
        """Note a request that the model answered."""
        self._failures = 0
        self._trusted_until = time.monotonic() + _TRUST_SECONDS

    async def failed(self, error: BaseException) -> None:
        """Note and log a request that the model failed on."""
        self._failures += 1
        self._trusted_until = -math.inf
        self._distrusted_until = time.monotonic() + _DISTRUST_SECONDS
        _log.error("The model failed on a request: %s", _described(error, with_message=_never_quotes(error)))
        await self._passes_trial()

    async def is_good(self) -> bool:
        """Whether the next request can be expected to succeed."""
        if self._failures >= _MOST_FAILURES and time.monotonic() < self._distrusted_until:
            return False
        return await self._passes_trial()

    async def _passes_trial(self) -> bool:
        async with self._one_trial:
            if time.monotonic() < self._trusted_until:
                return True
            if (error := await asyncio.to_thread(self._trial)) is not None:
                _log.error("The model fails on a trial text: %s", _described(error, with_message=True))
                return False
            self._trusted_until = time.monotonic() + _TRUST_SECONDS
            return True

    def _trial(self) -> BaseException | None:
        try:
            self._model.start([(_TRIAL_TEXT, _TRIAL_TEXT) if self._model.manifest.pair else _TRIAL_TEXT]).finish()
        except BaseException as error:  # a panic in the tokenizer is no Exception
            return error
        return None


def _never_quotes(error: BaseException) -> bool:
    """ONNX Runtime is given only numbers, and our own messages name no text."""
    origin = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
    return isinstance(error, GluError | MemoryError) or "onnxruntime" in origin.parts


def _described(error: BaseException, with_message: bool) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    origin = f"{type(error).__name__} in {place.name} ({Path(place.filename).name}, line {place.lineno})"
    if with_message:
        return f"{origin}: {' '.join(str(error).split())}"
    return f"{origin}. Its message is left out, because it might quote the text."

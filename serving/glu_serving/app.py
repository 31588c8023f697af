"""The web application: its routes, and what each does."""

import asyncio
import hmac
import os
import time
from dataclasses import asdict
from typing import Any

from .errors import GluError, require

require("http", "fastapi", "uvicorn", "prometheus_client")
require("serve", "onnxruntime", "tokenizers")

import numpy as np  # noqa: E402
import prometheus_client as prometheus  # noqa: E402
from fastapi import FastAPI, Request, Response  # noqa: E402
from fastapi.responses import JSONResponse  # noqa: E402
from starlette.routing import Route  # noqa: E402
from starlette.types import Receive, Scope, Send  # noqa: E402

from . import protocol  # noqa: E402
from .batcher import Abandoned, Batcher, Job, ModelFailure, Overloaded, Scored  # noqa: E402
from .classifier import Classifier, as_classifier  # noqa: E402
from .drift import Monitor  # noqa: E402
from .health import Health  # noqa: E402
from .limits import Limits  # noqa: E402
from .metrics import Metrics, row_type  # noqa: E402
from .protocol import Refusal  # noqa: E402

_BODY_SECONDS = 30
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_JSON = (b"content-type", b"application/json")


class Service:
    """What the routes do. Calling it answers /predict in plain ASGI, since FastAPI takes longer than a cheap model.

    `rows` are the metrics of all the server's processes, of which this is number `worker`.
    """

    def __init__(
        self, model: Classifier, api_key: str | None, limits: Limits, rows: np.ndarray | None = None, worker: int = 0
    ) -> None:
        if api_key is not None and not api_key.strip():
            raise GluError("The API key is empty. Give a key, or none at all.")
        self._model, self._limits = model, limits
        self._key = None if api_key is None else api_key.strip().encode()
        self._writer = protocol.AnswerWriter(model.labels)
        self._turn_to_write = asyncio.Lock()
        self._health = Health(model)
        monitor = Monitor(model.manifest, model.bundle.profile)
        rows = np.zeros(1, row_type(len(model.labels))) if rows is None else rows
        self._metrics = metrics = Metrics(rows, worker, model.labels, monitor)
        self._batcher = Batcher(model, monitor, limits.max_queue, metrics.count_batch, metrics.set_queued)

    def application(self) -> FastAPI:
        """All the routes, with their description."""
        app = FastAPI(title="glu-serving", version="1", redoc_url=None, exception_handlers={Refusal: _refuse})
        guarded: dict[str, Any] = {} if self._key is None else {"security": [{"key": []}]}
        app.router.routes.append(Route("/predict", self, methods=["POST"]))
        app.get("/health", responses={503: {"description": "The model is failing"}})(self.health)
        app.get("/info", openapi_extra=guarded)(self.info)
        app.get("/metrics", openapi_extra=guarded, response_class=Response)(self.metrics)
        describe = app.openapi

        def openapi() -> dict[str, Any]:
            described = describe()
            paths = {"/predict": {"post": protocol.openapi(self._model.manifest) | guarded}} | described["paths"]
            schemes = {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
            return described | {"paths": paths} | ({"components": schemes} if guarded else {})

        app.openapi = openapi  # type: ignore[method-assign]
        return app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        try:
            self._authorise(scope)
            body = await self._body(scope, receive)
            texts, is_batch = protocol.read_inputs(body, self._model.manifest.pair, self._limits.max_texts)
            job = self._batcher.submit(texts)
            scored = await self._scored(job, receive)
        except Abandoned:
            self._metrics.count_request(protocol.CLIENT_LEFT, 0)
            await Response(status_code=protocol.CLIENT_LEFT)(scope, receive, send)  # middleware expects some answer
            return
        except (Refusal, Overloaded) as error:
            refusal = error if isinstance(error, Refusal) else Refusal(429, "The queue is full. Try again shortly.")
            self._metrics.count_request(refusal.status, 0)
            await _response_to(refusal)(scope, receive, send)
            return
        self._metrics.count_request(200, time.perf_counter() - started)
        if len(texts) <= self._writer.rows_a_piece:
            answer = self._writer.whole(*scored, is_batch)
            headers = [_JSON, (b"content-length", b"%d" % len(answer))]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": answer})
        else:
            with self._batcher.holding(job):
                await self._send_in_pieces(scored, receive, send)

    async def health(self) -> Response:
        """200 while the model works, and 503 while it fails. It needs no API key."""
        if await self._health.is_good():
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "failing"}, 503)

    async def info(self, request: Request) -> dict[str, Any]:
        """The model's labels, thresholds and device, and the server's limits."""
        self._authorise(request.scope)
        manifest = self._model.manifest
        return manifest.to_dict() | {
            "cleaning": manifest.cleaning and manifest.cleaning["steps"],
            "kind": self._model.kind,
            "precision": self._model.precision,
            "device": self._model.device,
            "limits": asdict(self._limits),
        }

    async def metrics(self, request: Request) -> Response:
        """Prometheus metrics."""
        self._authorise(request.scope)
        return Response(prometheus.generate_latest(self._metrics), media_type=prometheus.CONTENT_TYPE_LATEST)  # type: ignore[arg-type, unused-ignore]

    def _authorise(self, scope: Scope) -> None:
        if self._key is not None:
            scheme, _, key = _header(scope, b"authorization").partition(b" ")
            if not (hmac.compare_digest(key.strip(), self._key) and scheme.lower() == b"bearer"):
                raise Refusal(401, "Send the API key in the header Authorization: Bearer KEY.")

    async def _body(self, scope: Scope, receive: Receive) -> bytes:
        limit = self._limits.max_body
        is_too_large = int(_header(scope, b"content-length") or 0) > limit
        body, has_more = bytearray(), True
        try:
            async with asyncio.timeout(_BODY_SECONDS):  # or a stalled client would hold up a shutdown
                while has_more and not is_too_large:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise Abandoned
                    body += message.get("body", b"")
                    has_more, is_too_large = message.get("more_body", False), len(body) > limit
        except TimeoutError:
            raise Refusal(408, f"The body did not arrive within {_BODY_SECONDS} seconds.") from None
        if is_too_large:
            raise Refusal(413, f"The body is larger than the limit of {limit:,} bytes.")
        return bytes(body)

    async def _scored(self, job: Job, receive: Receive) -> Scored:
        watch = None if job.lane.on_loop else asyncio.create_task(self._abandon_if_left(job, receive))
        try:
            scored = await job.answer
        except ModelFailure as failure:
            await self._health.failed(failure.cause)
            raise Refusal(500, "The model failed on this request.") from None
        except asyncio.CancelledError:
            self._batcher.abandon(job)
            raise
        finally:
            if watch is not None:
                watch.cancel()
        self._health.succeeded()
        return scored

    async def _abandon_if_left(self, job: Job, receive: Receive) -> None:
        await _departure(receive)
        self._batcher.abandon(job)

    async def _send_in_pieces(self, scored: Scored, receive: Receive, send: Send) -> None:
        """A piece is made only when the client has taken the one before, and other requests run between two pieces."""
        await send({"type": "http.response.start", "status": 200, "headers": [_JSON]})
        departure = asyncio.create_task(_departure(receive))
        pieces = self._writer.pieces(*scored)
        try:
            while not departure.done():
                async with self._turn_to_write:
                    piece = next(pieces, None)
                    await asyncio.sleep(0)
                if piece is None:
                    break
                await send({"type": "http.response.body", "body": piece, "more_body": True})
        finally:
            departure.cancel()
        await send({"type": "http.response.body", "body": b""})


async def _departure(receive: Receive) -> None:
    """Return when the client has gone. The request's body must have been read."""
    while (await receive())["type"] != "http.disconnect":
        await asyncio.sleep(0.1)


def _header(scope: Scope, wanted: bytes) -> bytes:
    for name, value in scope["headers"]:
        if name == wanted:
            return value
    return b""


def _response_to(refusal: Refusal) -> Response:
    return Response(refusal.body, refusal.status, _ERROR_HEADERS.get(refusal.status), "application/json")


async def _refuse(request: Request, refusal: Any) -> Response:
    return _response_to(refusal)


def create_app(
    model: Classifier | str | os.PathLike[str], *, api_key: str | None = None, limits: Limits | None = None
) -> FastAPI:
    """The FastAPI application, to run in any ASGI server or to mount in another application."""
    return Service(as_classifier(model), api_key, limits or Limits()).application()

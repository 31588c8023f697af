"""The HTTP server."""

from __future__ import annotations

import asyncio
import hmac
import logging
import signal
import socket
import threading
import time
from dataclasses import asdict
from typing import Any

from .errors import GluError, require

require("http", "fastapi", "uvicorn", "prometheus_client")
require("serve", "onnxruntime", "tokenizers")

import numpy as np  # noqa: E402
import prometheus_client as prometheus  # noqa: E402
import uvicorn  # noqa: E402
from fastapi import FastAPI, Request, Response  # noqa: E402
from starlette.requests import ClientDisconnect  # noqa: E402

from . import protocol  # noqa: E402
from .batcher import Batcher, Overloaded  # noqa: E402
from .classifier import Classifier  # noqa: E402
from .limits import Limits  # noqa: E402
from .protocol import Refusal  # noqa: E402
from .windows import Text  # noqa: E402

_log = logging.getLogger(__name__)
_BODY_SECONDS = 30
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_BUSY = "The queue is full. Try again shortly."


class _Metrics:
    def __init__(self) -> None:
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        requests = prometheus.Counter("glu_requests", "Requests to /predict.", ["status"], registry=registry)
        self.requests = {status: requests.labels(status) for status in (200, *protocol.ERROR_TYPES)}
        seconds = [step * 10.0**power for power in range(-3, 2) for step in (1, 2.5, 5)]
        self.seconds = prometheus.Histogram(
            "glu_request_seconds", "Time to answer a request that succeeds.", buckets=seconds, registry=registry
        )
        self.batches = prometheus.Histogram(
            "glu_batch_texts", "Texts in a batch.", buckets=[2**power for power in range(9)], registry=registry
        )
        self.queued = prometheus.Gauge("glu_queued_texts", "Texts that wait for a worker.", registry=registry)


class _Service:
    """What the routes do."""

    def __init__(self, model: Classifier, api_key: str | None, limits: Limits) -> None:
        if api_key is not None and not api_key.strip():
            raise GluError("The API key is empty. Give a key, or none at all.")
        self._model, self._limits = model, limits
        self._key = None if api_key is None else api_key.strip().encode()
        self._write = protocol.AnswerWriter(model.manifest)
        self._batcher = Batcher(self._score, model.threads, limits.max_queue)
        self._metrics = _Metrics()
        self._metrics.queued.set_function(lambda: self._batcher.queued)

    async def predict(self, request: Request) -> Response:
        """Every label of each text, best first, with its score and whether it is predicted."""
        started = time.perf_counter()
        try:
            self._authorise(request)
            if self._batcher.full:
                raise Refusal(429, _BUSY)
            pair, max_texts = self._model.manifest.pair, self._limits.max_texts
            texts, is_batch = protocol.read_inputs(await self._body(request), pair, max_texts)
            answer = self._write(await self._scores(texts), is_batch)
        except Refusal as refusal:
            self._metrics.requests[refusal.status].inc()
            return await _refuse(request, refusal)
        self._metrics.requests[200].inc()
        self._metrics.seconds.observe(time.perf_counter() - started)
        return Response(answer, media_type="application/json")

    async def health(self) -> dict[str, str]:
        """Answers while the server takes requests. It needs no API key."""
        return {"status": "ok"}

    async def info(self, request: Request) -> dict[str, Any]:
        """The model's labels, thresholds and device, and the server's limits."""
        self._authorise(request)
        manifest = self._model.manifest
        return manifest.to_dict() | {
            "cleaning": manifest.cleaning and manifest.cleaning["steps"],
            "precision": self._model.precision,
            "device": self._model.device,
            "limits": asdict(self._limits),
        }

    async def metrics(self, request: Request) -> Response:
        """Prometheus metrics."""
        self._authorise(request)
        return Response(prometheus.generate_latest(self._metrics.registry), media_type=prometheus.CONTENT_TYPE_LATEST)

    def _authorise(self, request: Request) -> None:
        if self._key is not None:
            scheme, _, key = request.headers.get("authorization", "").partition(" ")
            if not (hmac.compare_digest(key.encode("latin-1").strip(), self._key) and scheme.lower() == "bearer"):
                raise Refusal(401, "Send the API key in the header Authorization: Bearer KEY.")

    async def _body(self, request: Request) -> bytes:
        body, limit = bytearray(), self._limits.max_body
        size = int(request.headers.get("content-length", 0))
        try:
            if size <= limit:
                async with asyncio.timeout(_BODY_SECONDS):  # or a stalled client would hold up a shutdown
                    async for piece in request.stream():
                        body += piece
                        if (size := len(body)) > limit:
                            break
        except (TimeoutError, ClientDisconnect):
            raise Refusal(408, f"The body did not arrive within {_BODY_SECONDS} seconds.") from None
        if size > limit:
            raise Refusal(413, f"The body is larger than the limit of {limit:,} bytes.")
        return bytes(body)

    async def _scores(self, texts: list[Text]) -> np.ndarray:
        try:
            return await self._batcher.submit(texts)
        except Overloaded:
            raise Refusal(429, _BUSY) from None
        except RuntimeError as error:
            _log.error("The model failed on a request: %s.", error)
            raise Refusal(500, "The model failed on this request.") from None

    def _score(self, texts: list[Text]) -> np.ndarray:
        self._metrics.batches.observe(len(texts))
        return self._model.predict_proba(texts)


async def _refuse(request: Request, refusal: Any) -> Response:
    return Response(refusal.body, refusal.status, _ERROR_HEADERS.get(refusal.status), "application/json")


def create_app(model: Classifier, *, api_key: str | None = None, limits: Limits | None = None) -> FastAPI:
    """The FastAPI application, to run in any ASGI server or to mount in another application."""
    service = _Service(model, api_key, limits or Limits())
    app = FastAPI(title="glu-serving", version="1", redoc_url=None, exception_handlers={Refusal: _refuse})
    guarded: dict[str, Any] = {} if api_key is None else {"security": [{"key": []}]}
    app.post("/predict", openapi_extra=protocol.openapi(model.manifest) | guarded)(service.predict)
    app.get("/health")(service.health)
    app.get("/info", openapi_extra=guarded)(service.info)
    app.get("/metrics", openapi_extra=guarded, response_class=Response)(service.metrics)
    if guarded:
        describe, schemes = app.openapi, {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
        app.openapi = lambda: describe() | {"components": schemes}  # type: ignore[method-assign]
    return app


def serve(
    model: Classifier,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    api_key: str | None = None,
    limits: Limits | None = None,
) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests that were accepted and return."""
    app = create_app(model, api_key=api_key, limits=limits)
    if not host:
        raise GluError("The host is empty. To listen on every network interface, give 0.0.0.0.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise GluError(f"Cannot listen on {host}, port {port}: {error}. Change --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # No access log: a client may put a text in the URL.
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False))
    # uvicorn raises the signal again after a clean shutdown, which would turn that into a failure.
    stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {stop: signal.signal(stop, lambda *_: setattr(server, "should_exit", True)) for stop in stops}
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    _log.info("Serving %s on %s at %s (API documentation at %s/docs)", model.precision, model.device, url, url)
    try:
        with listener:
            server.run([listener])
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)

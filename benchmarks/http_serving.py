"""The HTTP server against FastAPI around the transformers pipeline, and under overload.

Servers and clients share the machine and talk on loopback. Each run sends a fixed number of requests.
"""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np

from benchmarks import compact_models
from benchmarks import serving_models as models
from benchmarks.common import GLU_FAST, show

HOST = "127.0.0.1"


def peer_app():
    """The two usual ways to write the handler: on a thread pool, or blocking the event loop."""
    from fastapi import FastAPI
    from pydantic import BaseModel

    class Body(BaseModel):
        inputs: str

    app, pipeline = FastAPI(), models.pipeline()

    @app.post("/threads")
    def on_threads(body: Body):
        return pipeline(body.inputs)[0]

    @app.post("/loop")
    async def on_loop(body: Body):
        return pipeline(body.inputs)[0]

    return app


@contextmanager
def server(command):
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    command = [*map(str, command), "--host", HOST, "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=Path(__file__).parents[1]) as child:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if child.poll() is not None or probe.connect_ex((HOST, port)) == 0:
                        break
                time.sleep(0.1)
            yield port, child.pid
        finally:
            child.terminate()


def load(port, path, inputs, clients):
    """Each request's (status, seconds, body), and the whole time. A client has one request open at a time."""
    results, numbers = [None] * len(inputs), iter(range(len(inputs)))
    head = (
        f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n".encode()
    )
    bodies = [json.dumps({"inputs": item}).encode() for item in inputs]

    async def client():
        reader, writer = await asyncio.open_connection(HOST, port)
        for number in numbers:
            started = time.perf_counter()
            writer.write(head % len(bodies[number]) + bodies[number])
            headers = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
            results[number] = int(headers[9:12]), time.perf_counter() - started, body
        writer.close()

    async def run():
        started = time.perf_counter()
        await asyncio.wait_for(asyncio.gather(*(client() for _ in range(clients))), 60)
        return results, time.perf_counter() - started

    return asyncio.run(run())


def measure(port, path, texts):
    """Requests a second, p50 and p99 with 32 clients, and p50 with one."""
    load(port, path, texts[-96:], 32)
    results, elapsed = load(port, path, texts, 32)
    assert {status for status, _, _ in results} == {200}
    alone = np.median([seconds for _, seconds, _ in load(port, path, texts[:100], 1)[0]])
    return [len(texts) / elapsed, *np.quantile([seconds for _, seconds, _ in results], [0.5, 0.99]) * 1e3, alone * 1e3]


def overload(texts):
    """256 clients with 16 texts a request, against a queue of 512 texts."""
    from glu_serving import Classifier

    model = Classifier.load(models.BUNDLES["int8"], device="cpu")
    expected = dict(zip(texts, model.predict_proba(texts), strict=True))
    requests = np.random.default_rng(0).choice(texts, (4000, 16)).tolist()
    rows = []
    with server([*GLU_FAST, "serve", models.BUNDLES["int8"], "--device", "cpu", "--max-queue", 512]) as (port, pid):
        for wave in range(1, 5):
            results, _ = load(port, "/predict", requests, 256)
            statuses = [status for status, _, _ in results]
            wrong = 0
            for request, (status, _, body) in zip(requests, results, strict=True):
                for text, answer in zip(request, json.loads(body), strict=True) if status == 200 else ():
                    scores = {entry["label"]: entry["score"] for entry in answer}
                    wrong += bool(np.abs([scores[label] for label in model.labels] - expected[text]).max() > 1e-4)
            memory = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024
            answered, refused = statuses.count(200), statuses.count(429)
            rows.append([wave, answered, refused, len(statuses) - answered - refused, wrong, memory])
    header = ["wave of 4,000 requests", "200", "429", "other", "wrong answers", "server MiB"]
    show("Overload: 256 clients, 16 texts a request, a queue of 512", header, rows)


def behind_long_requests(bundle, texts):
    """The slowest of 30 short requests while others have sent long ones, and the cores in use once those leave."""
    prose = " ".join(texts * 10).encode("ascii", "ignore").decode().replace('"', "")
    loads = {
        "3 texts of 330 kB": [prose[start : start + 330_000] for start in range(3)],
        "20 texts of 990 kB": [prose[start : start + 990_000] for start in range(20)],
        "20 requests of 256 texts of 3 kB": [[prose[at + start :][:3000] for at in range(256)] for start in range(20)],
        "10 texts of each of 1, 4, 16, 64 and 256 kB": [
            prose[start : start + 1000 * 4**power] for power in range(5) for start in range(10)
        ],
    }
    rows = []
    with server([*GLU_FAST, "serve", bundle, "--device", "cpu"]) as (port, pid):
        load(port, "/predict", texts[:50], 4)
        for name, inputs in loads.items():
            with ExitStack() as clients:
                for item in inputs:
                    client = clients.enter_context(closing(HTTPConnection(HOST, port, timeout=60)))
                    client.request("POST", "/predict", json.dumps({"inputs": item}))
                results, _ = load(port, "/predict", texts[:30], 1)
            assert {status for status, _, _ in results} == {200}
            time.sleep(1)
            before = processor_seconds(pid)
            time.sleep(0.5)
            rows.append([name, max(seconds for _, seconds, _ in results) * 1e3, 2 * (processor_seconds(pid) - before)])
    header = ["others have sent", "slowest short request, ms", "cores busy a second after they leave"]
    show(f"Short requests behind long ones: {Path(bundle).name}", header, rows)


def processor_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def compact_workers(bundle):
    """The client runs on the same cores, so it takes some of what a second worker gains."""
    texts, rows = models.texts("goemotions/train.tsv", 20_000), []
    batches = [texts[start : start + 32] for start in range(0, len(texts), 32)] * 2
    for workers in (1, 2):
        with server([*GLU_FAST, "serve", bundle, "--workers", workers]) as (port, _):
            figures = measure(port, "/predict", texts)
            rows.append([workers, *figures, 2 * len(texts) / load(port, "/predict", batches, 16)[1]])
    header = ["workers", "requests/s", "p50 ms", "p99 ms", "p50 ms, one client", "texts/s at 32 a request"]
    show("HTTP with 32 clients: one GoEmotions comment a request, compact model", header, rows)


def main():
    models.build()
    texts = models.texts("goemotions/test.tsv", 4000)
    figures = {}
    peer = [sys.executable, "-m", "uvicorn", "--factory", "benchmarks.http_serving:peer_app", "--no-access-log"]
    with server(peer) as (port, _):
        figures["FastAPI and the pipeline, `def`"] = measure(port, "/threads", texts[:500])
        figures["FastAPI and the pipeline, `async def`"] = measure(port, "/loop", texts[:500])
    best = max(rate for rate, *_ in figures.values())
    for precision, folder in models.BUNDLES.items():
        with server([*GLU_FAST, "serve", folder, "--device", "cpu"]) as (port, _):
            figures[f"glu-fast {precision}"] = measure(port, "/predict", texts)
    rows = [[name, rate, f"{rate / best:.1f}x", *rest] for name, (rate, *rest) in figures.items()]
    header = ["", "requests/s", "speed", "p50 ms", "p99 ms", "p50 ms, one client"]
    show("HTTP with 32 clients: one GoEmotions comment a request, MiniLM-L6", header, rows)
    overload(texts[:2000])
    compact = compact_models.bundle(compact_models.alone)
    compact_workers(compact)
    for bundle in (models.BUNDLES["int8"], compact):
        behind_long_requests(bundle, texts)


if __name__ == "__main__":
    main()

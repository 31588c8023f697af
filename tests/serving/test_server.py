"""The HTTP server: in this process through ASGI, and as a process of its own on loopback."""

import asyncio
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx2
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from glu_serving import Classifier, GluError, Limits, create_app
from glu_serving.drift import profile


def client_of(model, **settings):
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(create_app(model, **settings)), base_url="http://test")


def ask(model, method="POST", path="/predict", settings=None, **request):
    return asyncio.run(client_of(model, **settings or {}).request(method, path, **request))


def scores_of(answer, model):
    by_label = {entry["label"]: entry["score"] for entry in answer}
    return np.array([by_label[label] for label in model.labels], np.float32)


def chosen(answer):
    return {entry["label"] for entry in answer if entry["predicted"]}


def samples_of(page):
    samples = (sample for family in text_string_to_metric_families(page) for sample in family.samples)
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


class Gated:
    """A model with one worker a lane, whose batches wait to be let through. It fails on the word poison."""

    threads = 1

    def __init__(self, model, waits=lambda texts: True):
        self.model, self.waits = model, waits
        self.gate, self.batches, self.abandoned = threading.Event(), [], []

    def __getattr__(self, name):
        return getattr(self.model, name)

    def start(self, texts):
        self.batches.append(texts)

        def finish():
            assert not self.waits(texts) or self.gate.wait(60)
            if any("poison" in text for text in texts):
                raise ValueError(f"cannot read {texts}")
            return self.model.predict_proba(texts)

        return SimpleNamespace(finish=finish, abandon=lambda: self.abandoned.append(texts))

    def send(self, inputs, **settings):
        """Send all the requests while the worker is busy with another; return their responses, and the metrics."""

        async def run():
            client = client_of(self, **settings)
            first = asyncio.create_task(client.post("/predict", json={"inputs": "the"}))
            while not self.batches:
                await asyncio.sleep(0.001)
            rest = [asyncio.create_task(client.post("/predict", json={"inputs": item})) for item in inputs]
            for _ in range(50):
                await asyncio.sleep(0)
            self.gate.set()
            return (await asyncio.gather(first, *rest))[1:], (await client.get("/metrics")).text

        responses, page = asyncio.run(run())
        return responses, samples_of(page)


def test_an_answer_has_every_label_best_first(model):
    answer = ask(model, json={"inputs": "tennis in the rain", "truncate": True}).json()
    assert (scores_of(answer, model) == model.predict_proba("tennis in the rain")[0]).all()
    assert [entry["predicted"] for entry in answer] == [True, True, False]
    assert answer[0]["score"] >= answer[1]["score"] >= answer[2]["score"]


@pytest.mark.parametrize("inputs", [["soup", "\ud800 rain", ""], [["soup"], ["\ud800 rain"], [""]]])
def test_batches(model, inputs):
    answers = ask(model, content=json.dumps({"inputs": inputs})).json()
    assert list(map(chosen, answers)) == [{"food"}, {"weather"}, set()]
    assert len(ask(model, json={"inputs": inputs[:1]}).json()) == 1


def test_pairs(variant):
    model = Classifier.load(variant(pair=True))
    one = ask(model, json={"inputs": ["soup", "rain"]}).json()
    assert (scores_of(one, model) == model.predict_proba(("soup", "rain"))[0]).all()
    assert ask(model, json={"inputs": [["soup", "rain"]]}).json() == [one]
    assert ask(model, json={"inputs": "soup"}).status_code == 422


def test_label_names_stay_text(variant):
    labels = ('a"b\\', "{x}\n%s", "😀")
    answer = ask(Classifier.load(variant(labels=labels)), json={"inputs": "soup"}).json()
    assert {entry["label"] for entry in answer} == set(labels)


@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"secret", b'"secret"', b'{"inputs": "secret\xff"}', b"[" * 100_000, b'{"text": "secret"}'),
        *(b'{"inputs": null}', b'{"inputs": []}', b'{"inputs": ["secret", 1]}', b'{"inputs": [["secret", "b"]]}'),
        *(b'{"inputs": "secret", "raw_scores": true}', json.dumps({"inputs": ["secret"] * 257}).encode()),
    ],
    ids=lambda body: ascii(body[:30]),
)
def test_a_bad_body_gets_422_and_is_not_quoted(model, body):
    response = ask(model, content=body)
    assert (response.status_code, response.json()["error_type"]) == (422, "Validation")
    assert "secret" not in response.text


def test_a_large_body_gets_413_with_or_without_its_length(model):
    async def endless():
        while True:
            yield b" " * 10

    settings, body = {"limits": Limits(max_body=100)}, b'{"inputs": "soup"}'.ljust(100)
    statuses = [
        ask(model, settings=settings, content=content).status_code for content in (body, body + b" ", endless())
    ]
    assert statuses == [200, 413, 413]


def test_waiting_requests_share_a_batch_and_get_their_own_answers(model):
    gated, inputs = Gated(model), [["soup"], ["rain", "tennis"], ["the"]]
    responses, metrics = gated.send(inputs)
    assert gated.batches[1:] == [["soup", "rain", "tennis", "the"]]
    assert [list(map(chosen, response.json())) for response in responses] == [
        [{"food"}],
        [{"weather"}, {"sport"}],
        [set()],
    ]
    assert (metrics["glu_batch_texts_count",], metrics["glu_batch_texts_sum",]) == (2, 5)


def test_a_failing_request_spares_its_batch_mates_and_is_not_logged(model, caplog):
    responses, metrics = Gated(model).send(["soup", "poison", "rain"])
    assert [response.status_code for response in responses] == [200, 500, 200]
    assert [chosen(responses[at].json()) for at in (0, 2)] == [{"food"}, {"weather"}]
    assert "ValueError" in caplog.text
    assert "poison" not in caplog.text + responses[1].text
    assert metrics["glu_requests_total", "500"] == 1


def test_a_full_queue_gets_429(model):
    inputs = ["soup", "the " * 1000, ["rain"] * 3, "rain", "tennis", "the"]  # a long text counts for more
    responses, metrics = Gated(model).send(inputs, limits=Limits(max_queue=3))
    assert [response.status_code for response in responses] == [200, 429, 429, 200, 200, 429]
    assert responses[1].headers["retry-after"] == "1"
    assert (metrics["glu_requests_total", "429"], metrics["glu_queued_texts",]) == (3, 0)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.001)


def test_a_batch_is_as_large_as_the_model_wants(model):
    gated = Gated(model)
    gated.batch_characters = 100 * len("soup" + " " * 8)
    gated.send(["soup"] * 150)
    assert list(map(len, gated.batches)) == [1, 100, 50]


def test_a_short_request_passes_long_ones_that_fill_the_queue(model):
    gated = Gated(model, waits=lambda texts: texts != ["soup"])

    async def run():
        client = client_of(gated, limits=Limits(max_queue=20))
        inputs = ["the " * 50_000, "the " * 2500, ["the " * 10] * 256, "the " * 200] * 3
        long = [asyncio.create_task(client.post("/predict", json={"inputs": item})) for item in inputs]
        await until(lambda: any(task.done() for task in long))
        short = await client.post("/predict", json={"inputs": "soup"})
        assert {task.result().status_code for task in long if task.done()} == {429}
        gated.gate.set()
        await asyncio.gather(*long)
        return short

    assert chosen(asyncio.run(run()).json()) == {"food"}


def test_work_stops_for_clients_that_have_left(model):
    gated = Gated(model)
    app = create_app(gated)

    async def run():
        left = asyncio.Event()

        async def call(text):
            messages = [{"type": "http.request", "body": json.dumps({"inputs": text}).encode()}]

            async def receive():
                return messages.pop() if messages else await left.wait() and {"type": "http.disconnect"}

            scope = {"type": "http", "method": "POST", "path": "/predict", "headers": [], "query_string": b""}
            await app(scope, receive, lambda _: asyncio.sleep(0))

        calls = [asyncio.create_task(call("running"))]
        await until(lambda: gated.batches)
        calls.append(asyncio.create_task(call("waiting")))
        await asyncio.sleep(0.01)
        left.set()
        await asyncio.gather(*calls)
        gated.gate.set()
        client = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://test")
        assert (await client.post("/predict", json={"inputs": "soup"})).status_code == 200
        return samples_of((await client.get("/metrics")).text)

    metrics = asyncio.run(run())
    assert (gated.batches, gated.abandoned) == ([["running"], ["soup"]], [["running"]])
    assert [metrics[key] for key in (("glu_requests_total", "499"), ("glu_queued_texts",), ("glu_texts_total",))] == [
        2,
        0,
        1,
    ]


def test_health_follows_the_model_and_the_log_gives_the_cause(model, caplog):
    gated = Gated(model, waits=lambda texts: False)

    def broken(texts):
        raise RuntimeError(f"the GPU fell off the bus while reading {texts}")

    async def run():
        client = client_of(gated)

        async def health_after(*inputs):
            for item in inputs:
                await client.post("/predict", json={"inputs": item})
            return (await client.get("/health")).status_code

        assert await health_after("poison") == 200
        assert await health_after(*["poison"] * 4) == 503
        assert await health_after("soup") == 200
        gated.start = broken
        assert await health_after("secret") == 503
        del gated.start
        assert await health_after() == 200

    asyncio.run(run())
    assert "fell off the bus" in caplog.text
    assert "secret" not in caplog.text


def test_a_model_that_never_worked_is_unhealthy_before_any_request(model, caplog):
    broken = Classifier(replace(model.bundle, weights=np.full_like(model.bundle.weights, 255)))
    assert ask(broken, "GET", "/health").status_code == 503
    assert "not a finite number" in caplog.text


@pytest.mark.parametrize("is_cheap", [False, True])
def test_a_long_answer_comes_in_pieces(model, texts, monkeypatch, is_cheap):
    monkeypatch.setattr(model, "cheap", is_cheap)
    whole = ask(model, json={"inputs": texts[:11]})
    monkeypatch.setattr("glu_serving.protocol._SCORES_A_PIECE", 7)
    pieces = ask(model, json={"inputs": texts[:11]})
    assert pieces.content == whole.content
    assert "content-length" in set(whole.headers) - set(pieces.headers)
    np.testing.assert_array_equal([scores_of(row, model) for row in whole.json()], model.predict_proba(texts[:11]))


def test_metrics_count_labels_and_follow_the_recent_texts(model, texts, monkeypatch):
    monkeypatch.setattr("glu_serving.metrics._RECENT_TEXTS", 100)
    profiled = Classifier(replace(model.bundle, profile=profile(texts, model.predict_proba(texts), model.manifest)))
    strange = [f"soup {'abcdefghij'[number % 10] * 9} of elsewhere" for number in range(100)]

    async def run():
        client, pages = client_of(profiled), []
        for requests in ([texts[:200]], [strange] * 2, [texts[:100]] * 2):
            for inputs in requests:
                await client.post("/predict", json={"inputs": inputs})
            pages.append(samples_of((await client.get("/metrics")).text))
        return pages

    pages = asyncio.run(run())
    for name in ("unfamiliar", "labels"):
        assert [page["glu_drift", name] for page in pages] == [0, 1, 0]
    assert pages[1]["glu_signal", "unfamiliar"] > 0.9 > pages[1]["glu_signal_expected", "unfamiliar"]
    for label in model.labels:
        assert pages[0]["glu_labelled_texts_total", label] == sum(label in got for got in model.predict(texts[:200]))
        assert pages[0]["glu_label_rate_expected", label] == np.mean([label in got for got in model.predict(texts)])


@pytest.mark.parametrize(("method", "path"), [("POST", "/predict"), ("GET", "/info"), ("GET", "/metrics")])
def test_the_api_key(model, method, path):
    def status(header):
        headers = {"authorization": header} if header else {}
        return ask(model, method, path, {"api_key": "kéy"}, headers=headers, json={"inputs": "soup"}).status_code

    assert status("Bearer kéy".encode()) == 200
    assert {status(header) for header in (None, b"Bearer", b"Bearer k\xff", "kéy".encode(), "Basic kéy".encode())} == {
        401
    }


def test_an_empty_api_key_does_not_open_the_server(model, bundle, cli, monkeypatch):
    with pytest.raises(GluError, match="empty"):
        create_app(model, api_key=" ")
    monkeypatch.setenv("GLU_API_KEY", "")
    assert "API key is empty" in cli("serve", bundle, "--port", 0, code=1).err


def test_health_info_and_documentation(model):
    keyed = {"api_key": "key"}
    assert ask(model, "GET", "/health", keyed).json() == {"status": "ok"}
    info = ask(model, "GET", "/info").json()
    assert (info["labels"], info["thresholds"]) == (list(model.labels), model.thresholds.tolist())
    assert (info["device"], info["cleaning"]) == ("cpu", ["lowercase", "digits"])
    spec = ask(model, "GET", "/openapi.json", keyed).json()
    operation = spec["paths"]["/predict"]["post"]
    assert set(operation["security"][0]) == set(spec["components"]["securitySchemes"])
    assert ask(model, json=operation["requestBody"]["content"]["application/json"]["example"]).status_code == 200
    assert ask(model, "GET", "/docs").status_code == 200


def test_a_port_in_use(bundle, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in cli("serve", bundle, "--port", taken.getsockname()[1], code=1).err


@contextmanager
def running(*arguments):
    process = subprocess.Popen([sys.executable, *map(str, arguments), "--port", "0"], stderr=subprocess.PIPE, text=True)
    try:
        yield process, int(re.search(r"http://127\.0\.0\.1:(\d+)", process.stderr.readline())[1])
    finally:
        process.kill()
        process.communicate()


@pytest.mark.skipif(os.name == "nt", reason="needs SIGTERM")
@pytest.mark.parametrize("command", [("glu_fast", "serve"), ("glu_serving",)], ids=["full", "lean"])
def test_sigterm_finishes_an_accepted_request(bundle, command):
    with running("-m", *command, bundle, "--threshold", "sport=0", "--device", "cpu") as (process, port):
        body = b'{"inputs": "secret soup"}'
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.putrequest("POST", "/predict?text=secret")
        connection.putheader("Content-Length", len(body))
        connection.endheaders(body[:5])
        assert httpx2.get(f"http://127.0.0.1:{port}/health", timeout=60, trust_env=False).status_code == 200
        process.terminate()
        time.sleep(0.5)  # the shutdown is under way while half of the body is missing
        connection.send(body[5:])
        assert chosen(json.load(connection.getresponse())) == {"food", "sport"}
        assert process.wait(60) == 0
        assert process.stderr.read() == ""


def is_closed(connection):
    with suppress(ConnectionResetError):
        return connection.recv(1) == b""
    return True


@pytest.mark.skipif(os.name == "nt", reason="needs resource limits")
def test_silent_connections_are_closed_and_cannot_lock_clients_out(bundle):
    script = """
import resource, runpy
from glu_serving import connections
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
connections.HEADER_SECONDS, connections._SWEEP_SECONDS = 1.5, 0.1
runpy.run_module("glu_serving", run_name="__main__")
"""
    with running("-c", script, bundle, "--device", "cpu") as (_, port), ExitStack() as stack:
        silent = [stack.enter_context(socket.create_connection(("127.0.0.1", port), 60)) for _ in range(200)]
        silent[-1].sendall(b"POST /predict HTTP/1.1\r\nHost: unfinished")
        answer = httpx2.post(f"http://127.0.0.1:{port}/predict", json={"inputs": "soup"}, timeout=60, trust_env=False)
        assert chosen(answer.json()) == {"food"}
        assert all(map(is_closed, silent))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_share_the_port_and_their_metrics_and_stop_together(bundle):
    with running("-m", "glu_serving", bundle, "--workers", 2, "--threshold", "sport=0") as (process, port):

        def request(method, path, body=None):
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                connection.request(method, path, body)
                return connection.getresponse().read().decode()

        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        [helper] = [int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]
        for paused in (process.pid, helper):  # so that each of the two answers once
            os.kill(paused, signal.SIGSTOP)
            try:
                assert chosen(json.loads(request("POST", "/predict", '{"inputs": "soup"}'))) == {"food", "sport"}
            finally:
                os.kill(paused, signal.SIGCONT)
        metrics = samples_of(request("GET", "/metrics"))
        assert metrics["glu_requests_total", "200"] == metrics["glu_labelled_texts_total", "food"] == 2
        os.kill(helper, signal.SIGKILL)
        assert process.wait(60) == 1
        assert "A worker ended" in process.stderr.read()

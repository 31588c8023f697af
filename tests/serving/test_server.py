"""The HTTP server: in this process through ASGI, and as a process of its own on loopback."""

import asyncio
import http.client
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from glu_serving import Classifier, GluError, Limits, create_app


def client_of(model, **settings):
    return httpx.AsyncClient(transport=httpx.ASGITransport(create_app(model, **settings)), base_url="http://test")


def ask(model, method="POST", path="/predict", settings=None, **request):
    return asyncio.run(client_of(model, **settings or {}).request(method, path, **request))


def scores_of(answer, model):
    by_label = {entry["label"]: entry["score"] for entry in answer}
    return np.array([by_label[label] for label in model.labels], np.float32)


def chosen(answer):
    return {entry["label"] for entry in answer if entry["predicted"]}


class Gated:
    """A model with one worker that waits to be let through, and fails on the word poison."""

    def __init__(self, model):
        self.model, self.manifest, self.threads = model, model.manifest, 1
        self.gate, self.batches = threading.Event(), []

    def predict_proba(self, texts):
        self.batches.append(texts)
        assert self.gate.wait(60)
        if any("poison" in text for text in texts):
            raise ValueError(f"cannot read {texts}")
        return self.model.predict_proba(texts)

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
        samples = (sample for family in text_string_to_metric_families(page) for sample in family.samples)
        return responses, {(sample.name, *sample.labels.values()): sample.value for sample in samples}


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
    process = subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments), "--port", "0"], stderr=subprocess.PIPE, text=True
    )
    try:
        yield process, int(re.search(r"http://127\.0\.0\.1:(\d+)", process.stderr.readline())[1])
    finally:
        process.kill()
        process.communicate()


@pytest.mark.skipif(os.name == "nt", reason="needs SIGTERM")
@pytest.mark.parametrize("command", [("glu_fast", "serve"), ("glu_serving",)], ids=["full", "lean"])
def test_sigterm_finishes_an_accepted_request(bundle, command):
    with running(*command, bundle, "--threshold", "sport=0", "--device", "cpu") as (process, port):
        body = b'{"inputs": "secret soup"}'
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.putrequest("POST", "/predict?text=secret")
        connection.putheader("Content-Length", len(body))
        connection.endheaders(body[:5])
        assert httpx.get(f"http://127.0.0.1:{port}/health", timeout=60, trust_env=False).status_code == 200
        process.terminate()
        time.sleep(0.5)  # the shutdown is under way while half of the body is missing
        connection.send(body[5:])
        assert chosen(json.load(connection.getresponse())) == {"food", "sport"}
        assert process.wait(60) == 0
        assert process.stderr.read() == ""

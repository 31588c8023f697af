import re
from pathlib import Path

from fastapi.testclient import TestClient

PAGE = Path(__file__).parents[2] / "docs" / "how-to-use-a-data-frame.md"


def test_from_a_data_frame_to_a_served_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert len(names["scores"]) == 8 and names["result"].test.micro_f1 > 0.85
    assert set(names["answer"]) == {"food", "price"}
    assert names["grown"].labels == (*names["model"].labels, "sunday") and names["grown"].scores["micro_f1"] > 0.85
    assert "<table>" in names["result"]._repr_html_() and len(repr(names["grown"])) < 100
    with TestClient(names["app"]) as client:
        best = client.post("/predict", json={"inputs": "The coffee was great."}).json()[0]
    assert (best["label"], best["predicted"]) == ("food", True)

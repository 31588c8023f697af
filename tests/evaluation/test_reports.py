import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from glu_fast import GluError
from glu_fast.evaluation import evaluate
from glu_fast.reports.evaluation import write_evaluation_report
from glu_fast.reports.page import Text, write_page

ODD = ["<script>x</script>", "$5 to $\\oops", "_hidden", "日本語", "bell\x07", "{{ 1 + 1 }}", "long " * 40, "\ud800"]


def drawn_texts(page):
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return [[text.strip() for text in ElementTree.fromstring(base64.b64decode(image)).itertext()] for image in images]


def test_two_models_with_odd_names(scored, tmp_path):
    y, scores = scored(0)
    results = {"_a & b": evaluate(y, scores, 0.3, labels=ODD), "<i>": evaluate(y, scores, 0.9, labels=ODD)}
    write_evaluation_report(tmp_path / "page.html", results)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert not re.search(r"<script|<i>|https?:", page)
    assert "&lt;script&gt;" in page and "{{ 1 + 1 }}" in page and "_a &amp; b against &lt;i&gt;" in page
    assert all(f">{result.macro_f1:.3f}<" in page for result in results.values())
    figures = drawn_texts(page)
    assert "_a & b" in figures[1] and all(any(text.startswith(name) for text in figures[-1]) for name in ODD[:4])
    assert not any("mathdefault" in text for figure in figures for text in figure)


def test_models_that_cannot_be_paired(tmp_path):
    classes = evaluate([0, 1, 1], [[0.9, 0.1], [0.8, 0.2], [0.3, 0.7]], single_label=True)
    write_evaluation_report(tmp_path / "page.html", {"a": classes, "b": evaluate(np.zeros((1, 1)), [[0.1]])})
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "not set side by side" in page and "confusion matrix" in page


def test_a_page_replaces_a_file_only_when_forced_and_never_an_input(tmp_path):
    path = tmp_path / "page.html"
    write_page(path, "First", [])
    with pytest.raises(GluError, match="already exists"):
        write_page(path, "Second", [])
    with pytest.raises(GluError, match="overwrite the input"):
        write_page(path, "Second", [], force=True, inputs=[path])
    write_page(path, "Third", [Text("words")], force=True)
    assert "<p>words</p>" in path.read_text()


def test_a_page_leads_with_findings_and_gives_a_rare_label_no_interval(tmp_path):
    y = (np.arange(200)[:, None] - [0, 100] >= 0) & (np.arange(200)[:, None] < [3, 200])
    result = evaluate(y, y, labels=["wifi=neg", "wifi=pos"], aspects=[[0, 1]])
    write_evaluation_report(tmp_path / "page.html", {"model": result})
    page = (tmp_path / "page.html").read_text("utf-8")
    assert re.findall("<h2>(.*?)</h2>", page)[0] == "Findings: model"
    assert "too few rows to tell: wifi=neg." in page and page.count(">too few rows<") == 1
    assert "Aspects and their values" in page and "Brier score" in page

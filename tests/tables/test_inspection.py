import csv
import statistics
from collections import Counter, defaultdict

import pytest

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("held", [True, False])
def test_figures_agree_with_their_definitions(cli, data, monkeypatch, held):
    monkeypatch.setattr("glu_fast.tables._scan.HELD_BYTES", held << 30)
    monkeypatch.setattr("glu_fast.tables._scan.PART_BYTES", 500_000)
    path = data / "goemotions/train.tsv"
    with open(path, encoding="utf-8", newline="") as stream:
        rows = [(text, frozenset(ids.split(","))) for text, ids, _ in csv.reader(stream, delimiter="\t")]
    counts = Counter(label for _, labels in rows for label in labels)
    irlbl = {label: max(counts.values()) / count for label, count in counts.items()}
    ratios = [[irlbl[label] for label in labels] for _, labels in rows]
    copies = defaultdict(list)
    for text, labels in rows:
        copies[text.strip()].append(labels)
    found = cli("inspect", path, "--no-header", "--json").json
    assert (found["rows"], found["label_sets"], found["label_counts"]) == (43_410, 711, counts)
    assert found["irlbl"] == pytest.approx(irlbl)
    assert found["cardinality"] == pytest.approx(counts.total() / len(rows))
    assert found["density"] == pytest.approx(counts.total() / len(rows) / 28)
    assert found["mean_ir"] == pytest.approx(statistics.mean(irlbl.values()))
    assert found["cvir"] == pytest.approx(statistics.stdev(irlbl.values()) / found["mean_ir"])
    assert found["scumble"] == pytest.approx(
        statistics.fmean(1 - statistics.geometric_mean(r) / statistics.fmean(r) for r in ratios)
    )
    assert {level["level"]: level["rows"] for level in found["levels"]} == Counter(map(len, ratios))
    assert found["duplicate_rows"] == len(rows) - len(copies)
    conflicts = [len(sets) for sets in copies.values() if len(set(sets)) > 1]
    assert (found["conflicting_texts"], found["conflicting_rows"]) == (len(conflicts), sum(conflicts))
    assert found["text_lengths"]["characters"]["max"] == max(len(text) for text, _ in rows)
    assert found["text_lengths"]["words"]["mean"] == pytest.approx(
        statistics.fmean(len(t.encode().split()) for t, _ in rows)
    )


def test_no_labels_and_no_texts(cli, file, tmp_path):
    found = cli("inspect", file("text,a,b\n,0,0\n ,0,0\n"), "--json", "--report", tmp_path / "page.html").json
    assert [found[key] for key in ("empty_texts", "duplicate_rows", "unlabelled_rows", "mean_ir")] == [2, 0, 2, None]


def test_label_names_stay_text(cli, file, tmp_path):
    path = file("text,label\na b,<script>alert(1)</script>\nc d,\x1b[31m$x^$\n")
    outcome = cli("inspect", path, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "\x1b" not in outcome.out
    assert "<script" not in page
    assert "&lt;script&gt;" in page

import csv
import json
import shlex
import statistics
from collections import Counter, defaultdict

import pyarrow as pa
import pytest

from glu_fast import ReadOptions, inspect_files, read_dataset
from glu_fast.copies import copy_groups
from glu_fast.inspection.label_faults import likely_typos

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
        statistics.fmean(len(text.split()) for text, _ in rows),
        abs=1e-3,  # a few texts have Japanese characters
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


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,review\n1,Good food here\n2,GOOD FOOD HERE!\n3,Slow service\n"),
        ("a.jsonl", '{"text": "Good food here"}\n{"text": "GOOD FOOD HERE!"}\n{"text": "Slow service"}\n'),
        ("a.txt", "Good food, here\nGOOD FOOD HERE!\nSlow service\n"),
        ("b.txt", "Good food here\nGOOD FOOD HERE!\nSlow service\n"),
    ],
)
def test_unlabelled_data(cli, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    found = cli("inspect", tmp_path / name, "--json", "--report", tmp_path / "page.html").json
    assert [found[key] for key in ("rows", "labels", "duplicate_rows", "near_copy_rows")] == [3, 0, 0, 1]
    assert found["commands"][0].startswith("glu-fast predict BUNDLE")
    assert "MeanIR" not in (tmp_path / "page.html").read_text(encoding="utf-8") + cli("inspect", tmp_path / name).out


def test_a_fault_of_the_labels_is_not_taken_for_unlabelled_data(cli, file):
    path = file("text,room,staff\n" + "a b,pos,neut\nc d,neut,neg\n" * 10)
    assert "--absent" in cli("inspect", path, code=1).err
    assert cli("inspect", path, "--no-labels", "--json").json["labels"] == 0


def test_near_copies_are_counted_as_split_finds_them(data):
    dataset = read_dataset(data / "goemotions/train.tsv", ReadOptions(header=False))
    leaders = copy_groups(dataset)
    found = inspect_files(dataset).to_dict()
    assert found["near_copy_rows"] == len(dataset) - len(set(leaders.tolist())) > found["duplicate_rows"]
    assert inspect_files(dataset, near_copies=0).to_dict()["near_copy_rows"] is None


def test_records_that_gave_no_row_are_counted(cli, tmp_path):
    answers = ["accept", "accept", "reject", "ignore", "ignore"]
    records = [
        {"text": f"text {at}", "label": "ab"[at % 2], "answer": answer, "_input_hash": at, "_task_hash": at}
        for at, answer in enumerate(answers)
    ]
    path = tmp_path / "prodigy.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    found = cli("inspect", path, "--json").json
    assert sorted(found["skipped"].values()) == [1, 2]
    assert "1 rejected" in " ".join(found["findings"])


def test_findings_and_commands_come_first_and_the_commands_run(cli, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = file("".join(f"text {row},{'service' if row else 'servcie'}\n" for row in range(30)))
    flags = ["--no-header", "--text", "1", "--labels", "2"]
    summary = cli("inspect", path, *flags, "--report", "page.html").out
    for shown in (summary, (tmp_path / "page.html").read_text(encoding="utf-8")):
        places = [shown.index(words) for words in ("30 rows and 2 labels", "a typo", "glu-fast audit", "MeanIR")]
        assert places == sorted(places)
    cli(*shlex.split(next(line for line in summary.splitlines() if "glu-fast audit" in line))[1:])
    assert (tmp_path / "review.xlsx").exists()


def test_the_result_shows_itself():
    table = pa.table({"text": ["a b", "c d", "e f"], "label": ["x", "y", "y"]})
    inspection = inspect_files(table)
    assert repr(inspection) == "<Inspection: 3 rows, 2 labels>"
    assert inspection.to_frame()[["label", "rows"]].to_numpy().tolist() == [["y", 2], ["x", 1]]
    assert repr(inspect_files(table.select(["text"]).to_reader())) == "<Inspection: 3 rows, no labels>"


@pytest.mark.parametrize(
    ("typed", "meant", "is_typo"),
    [
        *((typed, "service", True) for typed in ("servcie", "servce", "servicee", "servise", "services")),
        ("customer-care", "customer_care", True),
        ("ac=poss", "ac=pos", True),
        ("fodo", "food", True),
        ("beer", "beef", False),
        ("making", "baking", False),
        ("topic_12", "topic_13", False),
        ("grade_a", "grade_b", False),
        ("c#", "c", False),
        ("-1", "1", False),
        ("1.5", "15", False),
        ("unhappy", "happy", False),
    ],
)
def test_typos(typed, meant, is_typo):
    assert likely_typos({meant: 50, typed: 2}) == [(typed, 2, meant, 50)] * is_typo
    assert not likely_typos({meant: 50, typed: 20})

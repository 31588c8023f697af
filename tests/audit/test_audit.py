"""`audit` as a user meets it, on small data whose faults are known."""

import csv
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas
import pytest

from glu_fast import GluError, ReadOptions, audit_files, read_dataset

pytestmark = pytest.mark.kernel

TOPICS = {
    "food": ["soup", "rice", "tasty", "menu"],
    "price": ["cheap", "costly", "bill", "money"],
    "service": ["waiter", "rude", "staff", "polite"],
    "view": ["lake", "sunset", "hills", "window"],
}
NAMES = list(TOPICS)


def text_about(topics, random):
    words = [word for topic in topics for word in random.permutation(TOPICS[topic])[:3]]
    return " ".join(random.permutation([*words, *(f"w{number}" for number in random.integers(60, size=3))]))


def rows_of(n_rows=800, most=2, seed=0):
    """Texts and their right labels."""
    random = np.random.default_rng(seed)
    labels = [sorted(random.permutation(NAMES)[: random.integers(1, most + 1)].tolist()) for _ in range(n_rows)]
    return [text_about(topics, random) for topics in labels], labels


def frame(texts, labels):
    return pandas.DataFrame({"id": range(len(texts)), "text": texts, "labels": [",".join(row) for row in labels]})


def suggestions(audit, rows):
    return [sorted(audit.suggested.names_of(row)) for row in rows]


def test_missing_added_and_swapped_labels_come_first(cli, tmp_path):
    texts, labels = rows_of()
    one, two = ([row for row in range(800) if len(labels[row]) == level] for level in (1, 2))
    given = list(labels)
    other = [next(name for name in NAMES if name not in row) for row in labels]
    given[one[0]] = []
    given[two[0]] = labels[two[0]][:1]
    given[one[1]] = [*labels[one[1]], other[one[1]]]
    given[one[2]] = [other[one[2]]]
    path = tmp_path / "data.csv"
    frame(texts, given).to_csv(path, index=False)
    before = path.read_bytes()

    outcome = cli("audit", path, "-o", tmp_path / "review.csv")
    review = pandas.read_csv(tmp_path / "review.csv")
    assert list(review) == ["id", "text", "labels", "suspicion", "suggested_labels", "copy_group"]
    assert set(review["id"]) == {one[0], two[0], one[1], one[2]}
    assert [cell.split(",") for cell in review["suggested_labels"]] == [labels[row] for row in review["id"]]
    assert review["suspicion"].is_monotonic_decreasing
    assert outcome.out.startswith("4 of 800 rows are worth a second look.")
    assert path.read_bytes() == before

    cli("audit", path, "-o", tmp_path / "all.parquet", "--all-rows")
    whole = pandas.read_parquet(tmp_path / "all.parquet").astype({"id": int})
    assert sorted(whole["id"]) == list(range(800))
    assert whole["id"][:4].tolist() == review["id"].tolist()
    assert whole["suspicion"].between(0, 1).all()


def test_a_single_label_row_is_offered_one_class():
    texts, labels = rows_of(most=1)
    given = [[NAMES[NAMES.index(row[0]) - 1]] if at < 20 else row for at, row in enumerate(labels)]
    audit = audit_files(frame(texts, given))
    assert sorted(audit.rows) == list(range(20))
    assert suggestions(audit, range(800)) == labels


def test_an_aspect_is_offered_one_value():
    texts, labels = rows_of(most=1)
    kinds = {"food": ("pos", "neut"), "price": ("neg", "neut"), "service": ("neut", "pos"), "view": ("pos", "neg")}
    data = pandas.DataFrame([kinds[row[0]] for row in labels], columns=["room", "staff"]).assign(text=texts)
    wrong = labels.index(["view"])
    data.loc[wrong, "room"] = "neg"
    audit = audit_files(data, options=ReadOptions(labels="room,staff", absent="neut", with_values=True))
    assert audit.rows.tolist() == [wrong]
    assert suggestions(audit, [wrong]) == [["room=pos", "staff=neg"]]


def test_a_label_that_nobody_judged_is_not_missing():
    texts, labels = rows_of()
    data = pandas.DataFrame({"text": texts, **{name: [int(name in row) for row in labels] for name in NAMES}})
    data.loc[:399, "view"] = -1
    judged = next(row for row in range(400, 800) if "view" in labels[row])
    data.loc[0, ["text", *NAMES[:3]]] = data.loc[judged, ["text", *NAMES[:3]]]  # a copy, which cannot disagree on view
    wrong = next(row for row in range(judged + 1, 800) if labels[row] == ["view"])
    data.loc[wrong, "view"] = 0
    audit = audit_files(data, options=ReadOptions(partial_labels=True))
    assert audit.suspicion.argmax() == wrong
    assert set(audit.rows) <= {wrong}
    assert not len(audit.disputed_rows)
    assert not any("view" in names for names in suggestions(audit, range(400)))


def test_the_second_text_of_a_pair_is_read():
    texts, labels = rows_of(most=1)
    data = frame(texts, [["food"], *labels[1:]] if labels[0] != ["food"] else [["view"], *labels[1:]])
    audit = audit_files(data.assign(title="a visit"), options=ReadOptions(text="title", text_pair="text"))
    assert audit.rows.tolist() == [0]


def test_copies_do_not_vouch_for_one_another():
    texts, labels = rows_of(most=1)
    copies = [f"soup tasty rice zorblax quuxly frimble{'!' * count}" for count in range(12)]
    data = frame([*texts, *copies], [*labels, *[["view"]] * 12])
    audit = audit_files(data)
    assert sorted(audit.rows) == list(range(800, 812))
    assert {record["copy_group"] for record in audit.records()} == {801}
    assert not len(audit_files(data, near_copies=0).rows)  # apart, they teach the model their own wrong label


def test_copies_that_disagree_are_listed_together_and_the_majority_wins():
    texts, labels = rows_of(most=1)
    copies = ["Nothing to say here", "nothing to say here!", "NOTHING TO SAY HERE"]
    audit = audit_files(frame([*texts, *copies], [*labels, ["view"], ["food"], ["view"]]))
    assert audit.rows[0] == 801
    assert [(row["suggested_labels"], row["copy_group"]) for row in audit.records()] == [("view", 801)] * 3
    assert (audit.to_dict()["disagreeing_copy_groups"], audit.to_dict()["disagreeing_copy_rows"]) == (1, 3)


def test_synthetic_rows_do_not_vouch_for_their_source():
    texts, labels = rows_of(most=1)
    random = np.random.default_rng(0)
    made = [" ".join(random.permutation(["soup", "tasty", "rice", "zorblax", "quuxly", "frimble"])) for _ in range(12)]
    data = frame([*texts, *made], [*labels, *[["view"]] * 12]).assign(source_row=[*range(800), *[800] * 12])
    assert sorted(audit_files(data).rows) == list(range(800, 812))


def test_labels_that_do_not_follow_from_the_texts_are_said_to_be_so():
    texts, labels = rows_of(most=1)
    audit = audit_files(frame(texts[::-1], labels))
    assert "say little about these labels" in audit.findings()[1]
    assert not len(audit.rows)


def test_typos_rare_labels_and_caps_are_named(cli, tmp_path):
    texts, labels = rows_of(most=1)
    typo = labels.index(["service"])
    labels[typo] = ["servcie"]
    frame([*texts, "no space for cars", "the car park is full"], [*labels, ["parking"], ["parking"]]).to_csv(
        tmp_path / "data.csv", index=False
    )
    found = cli("audit", tmp_path / "data.csv", "-o", tmp_path / "review.csv", "--json").json
    assert [(entry["label"], entry["meant"]) for entry in found["typos"]] == [("servcie", "service")]
    assert found["rare_labels"] == {"parking": 2}
    assert [(cap["labels"], cap["row_numbers"], cap["cap"]) for cap in found["caps"]] == [(["servcie"], [typo + 1], 10)]
    review = pandas.read_csv(tmp_path / "review.csv")
    assert review[["id", "suggested_labels"]].to_numpy().tolist() == [[typo, "service"]]

    mended = cli(
        "audit", tmp_path / "data.csv", "-o", tmp_path / "again.csv", "--map", "servcie=service", "--json"
    ).json
    assert "--map servcie=service" in " ".join(found["findings"])
    assert not mended["typos"]
    assert "parking (rows 801, 802) caps every label set with 1 label at 10 rows" in mended["findings"][-1]


def test_caps_are_those_of_resampling(data):
    from glu_fast import GroupLevelUnderSampler

    dataset = read_dataset(data / "goemotions/dev.tsv", ReadOptions(header=False))
    levels = GroupLevelUnderSampler(select="random").fit(dataset.texts, dataset.labels).report_.levels
    expected = {(cut.level, cut.cap, cut.before.min, cut.before.rows - cut.after.rows) for cut in levels if cut.cap}
    setters = audit_files(dataset).cap_setters
    assert expected
    assert {(setter.level, setter.cap, len(setter.rows), setter.dropped) for setter in setters} == expected


class Memoriser:
    """A model that repeats the labels that it trained on, and reads other texts rightly."""

    manifest = SimpleNamespace(pair=False)

    def __init__(self, trained, labels=NAMES[::-1]):
        self.trained, self.labels, self.asked = trained, labels, []

    def predict_proba(self, texts):
        self.asked += texts
        read = [[name for name in NAMES if set(TOPICS[name]) & set(text.split())] for text in texts]
        rows = [self.trained.get(text, names) for text, names in zip(texts, read, strict=True)]
        return np.array([[0.999 if name in row else 0.001 for name in self.labels] for row in rows])


class MemoriserWithRecord(Memoriser):
    def trained_on(self, dataset):
        return np.array([text in self.trained for text in dataset.model_inputs()])


def test_a_model_never_scores_its_training_rows_or_their_copies():
    texts, labels = rows_of(most=1)
    for row in (3, 700):
        labels[row] = [NAMES[NAMES.index(labels[row][0]) - 1]]
    texts[799], labels[799] = texts[0].upper(), labels[0]
    trained = dict(zip(texts[:400], labels, strict=False))
    model = MemoriserWithRecord(trained)
    audit = audit_files(frame(texts, labels), model=model)
    assert sorted(audit.rows) == [3, 700]
    assert model.asked == texts[400:799]
    assert (audit.scoring.quick_rows, audit.scoring.model_rows, audit.scoring.out_of_fold) == (401, 399, True)

    unsure = audit_files(frame(texts, labels), model=Memoriser(trained))
    assert unsure.scoring.out_of_fold is None
    assert "may not be out of fold" in unsure.findings()[1]


def test_a_model_may_have_more_labels_than_the_data_or_fewer():
    texts, labels = rows_of(most=1)
    audit = audit_files(frame(["soup rice", "lake hills"], [["food"], ["food"]]), model=MemoriserWithRecord({}))
    assert suggestions(audit, [0, 1]) == [["food"], ["view"]]

    wrong = labels.index(["view"])
    labels[wrong] = ["food"]
    audit = audit_files(frame(texts, labels), model=MemoriserWithRecord({}, NAMES[:3]))
    assert audit.scoring.unknown_labels == ("view",)
    assert (audit.rows.tolist(), suggestions(audit, [wrong])) == ([wrong], [["view"]])
    with pytest.raises(GluError, match="are not the model's"):
        audit_files(frame(texts, labels), model=Memoriser({}, ["other"]))


def test_output_is_safe(cli, tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("text,label,suspicion\n=1+1,=A1,low\n<b>x</b>,plain,high\n", encoding="utf-8")
    flags = ["--text", "text", "--labels", "label", "--all-rows"]
    assert "overwrite the input" in cli("audit", path, *flags, "-o", path, "--force", code=1).err
    cli("audit", path, *flags, "-o", tmp_path / "review.xlsx")
    assert "already exists" in cli("audit", path, *flags, "-o", tmp_path / "review.xlsx", code=1).err
    table = read_dataset(tmp_path / "review.xlsx", ReadOptions(text="text", labels="label")).table
    assert table.column_names == ["text", "label", "suspicion", "suspicion_2", "suggested_labels", "copy_group"]
    assert sorted(table["text"].to_pylist()) == ["<b>x</b>", "=1+1"]
    assert "not a folder" in cli("audit", path, "-o", tmp_path / "x.csv", "--model", tmp_path / "none", code=1).err

    audit = audit_files(path, options=ReadOptions(text="text", labels="label"), all_rows=True)
    assert "&lt;b&gt;" in audit._repr_html_()
    assert repr(audit) == "<Audit: 0 of 2 rows are worth a second look>"
    assert len(audit.to_frame()) == 2


@pytest.mark.parametrize("rows", ["a b,x\n", "a b,x\na b,y\n", ",x\n,y\n", "a b,x\nc d,x\ne f,x\n", '!,"x,y"\n?,\n'])
def test_tiny_data(cli, tmp_path, rows):
    (tmp_path / "data.csv").write_text("text,label\n" + rows)
    cli("audit", tmp_path / "data.csv", "--text", "text", "--labels", "label", "-o", tmp_path / "o.csv", "--all-rows")
    with open(tmp_path / "o.csv", newline="") as stream:
        suspicion = [float(row["suspicion"]) for row in csv.DictReader(stream)]
    assert len(suspicion) == rows.count("\n")
    assert all(0 <= value <= 1 for value in suspicion)


def test_clean_data_gives_a_file_with_only_a_header(cli, tmp_path):
    frame(*rows_of(most=1)).to_csv(tmp_path / "data.csv", index=False)
    assert "--all-rows" in cli("audit", tmp_path / "data.csv", "-o", tmp_path / "review.csv").out
    assert (tmp_path / "review.csv").read_text().split() == ["id,text,labels,suspicion,suggested_labels,copy_group"]
    with pytest.raises(GluError, match="No row has a label"):
        audit_files(pandas.DataFrame({"text": ["a b", "c d"], "x": [0, 0], "y": [0, 0]}))


@pytest.mark.parametrize(("folder", "quick_rows", "out_of_fold"), [("compact-run", 30, True), ("compact", 0, None)])
def test_a_stored_run_and_its_bundle(cli, tmp_path, folder, quick_rows, out_of_fold):
    pytest.importorskip("torch")
    fixtures = Path(__file__).parents[1] / "fixtures"
    trained = runpy.run_path(str(fixtures / "make.py"))["rows"](30, 0).table.to_pandas()
    new = pandas.DataFrame([{"text": "today we had pizza", "food": 0, "sport": 1, "weather": 0}])
    pandas.concat([trained, new]).to_csv(tmp_path / "data.csv", index=False)
    model = fixtures / "format-2" / folder
    scoring = cli("audit", tmp_path / "data.csv", "--model", model, "-o", tmp_path / "o.csv", "--json").json["scoring"]
    assert (scoring["quick_rows"], scoring["model_rows"]) == (quick_rows, 31 - quick_rows)
    assert scoring["out_of_fold"] is out_of_fold
    first = pandas.read_csv(tmp_path / "o.csv").iloc[0]
    assert first["text"] == new["text"][0] and first["suggested_labels"] == "food"

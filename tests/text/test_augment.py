import csv
from collections import Counter

import pytest

from glu_fast.tables import ReadOptions, read_dataset
from glu_fast.text import augment
from glu_serving.errors import GluError

WORDNET = "# A test\tind\n" + "".join(
    f"{number:08}-n\tind:lemma\t{word}\n"
    for number, words in enumerate(["gurih lezat sedap", "kamar bilik ruang_tidur", "dan serta", "murah ekonomis"])
    for word in words.split()
)


@pytest.fixture
def run(tmp_path):
    def run(texts, labels=None, synonyms=WORDNET, name="words.tab", **settings):
        (tmp_path / name).write_text(synonyms)
        with open(tmp_path / "in.csv", "w", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *zip(texts, labels or "a" * len(texts), strict=True)])
        done = augment(tmp_path / "in.csv", tmp_path / "out.csv", tmp_path / name, force=True, **settings)
        return done, list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))

    return run


def copies(rows):
    return {row["text"] for row in rows if row["synthetic"] == "1"}


def test_only_content_words_change_and_the_rest_stays_as_typed(run):
    done, rows = run(["Kamar  dan www.gurih.id #murah, ya!", "tanpa sinonim"], "xy", copies=5)
    rest = "  dan www.gurih.id #murah, ya!"
    assert copies(rows) == {"Bilik" + rest, "Ruang tidur" + rest}
    assert [(row["label"], row["source_row"]) for row in rows] == [("x", "1"), ("y", "2"), ("x", "1"), ("x", "1")]
    assert (done.added, done.missing) == (2, 8)


def test_a_list_works_one_way_and_may_hold_several_synonyms(run):
    synonyms = 'word,synonym\ngood,"fine, nice"\nthe,a\n'
    assert copies(run(["the good word", "nice"], synonyms=synonyms, name="list.csv", copies=3)[1]) == {
        "the fine word",
        "the nice word",
    }


def test_copies_follow_the_seed_and_not_the_row_order(run):
    texts = [f"kamar {number} gurih dan murah" for number in range(30)]
    first = copies(run(texts, words=2)[1])
    assert first == copies(run(texts[::-1], words=2)[1]) != copies(run(texts, words=2, seed=1)[1])
    assert all(len({"kamar", "gurih", "murah"} & set(text.split())) == 1 for text in first)


def test_a_floor_raises_only_rare_label_sets(run):
    labels = ["a"] * 8 + ["a;b"] * 2 + ["c"] + [""]
    _, rows = run([f"kamar {number} gurih murah" for number in range(12)], labels, floor=5)
    assert Counter(row["label"] for row in rows) == {"a": 8, "a;b": 5, "c": 5, "": 1}
    assert len({row["text"] for row in rows}) == len(rows)


def test_mistakes_are_named(run, tmp_path):
    with pytest.raises(GluError, match="same language"):
        run(["nothing to see"])
    with pytest.raises(GluError, match="not both"):
        run(["gurih"], copies=1, floor=3)
    run(["gurih"])
    with pytest.raises(GluError, match="original rows"):
        augment(tmp_path / "out.csv", tmp_path / "again.csv", tmp_path / "words.tab")


def test_real_reviews_double_and_split_with_their_copies(cli, data, tmp_path):
    source, output = data / "hoasa" / "valid_preprocess.csv", tmp_path / "twice.csv"
    wordnet = data / "wordnet-bahasa" / "wn-data-ind.tab"
    summary = cli("augment", source, "-o", output, "--synonyms", wordnet, "--json").json
    assert summary["added"] + summary["missing"] == 285 and summary["missing"] < 15
    cli("split", output, "-o", tmp_path / "parts", "--absent", "neut")
    parts = [read_dataset(path, ReadOptions(absent="neut")) for path in (tmp_path / "parts").glob("*.csv")]
    sources = [set(part.table["source_row"].to_pylist()) for part in parts]
    assert sum(map(len, sources)) == len(set().union(*sources)) == 285
    assert sum(part.synthetic.sum() for part in parts) == summary["added"]


@pytest.mark.parametrize("header", [" text ", "Ulasan  tamu", "re\u0301sume\u0301"])
def test_a_header_as_people_type_it(tmp_path, header):
    (tmp_path / "words.tab").write_text(WORDNET)
    (tmp_path / "in.csv").write_text(f"id,{header}\n1,sangat murah\n", encoding="utf-8")
    table = augment(tmp_path / "in.csv", tmp_path / "out.csv", tmp_path / "words.tab", ReadOptions(text="2")).table
    assert table[header].to_pylist() == ["sangat murah", "sangat ekonomis"]

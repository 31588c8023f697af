import csv
import random
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from glu_fast import GluError, stratified_split
from glu_fast.copies import CopyFinder, HeldOut, Texts, copy_groups, find_copies
from glu_fast.core.labels import as_labels
from glu_fast.core.texts import as_texts
from glu_fast.datasets import make_reviews
from glu_fast.splitting import split_dataset, split_files
from glu_fast.tables import ReadOptions, read_dataset
from glu_fast.text import Recipe

pytestmark = pytest.mark.kernel
RELEASED = ([3, 4, 6, 13, 22, 48], 201156, 190894)  # the first test rows, and the sums of two parts


def jaccard(texts):
    """The Jaccard index of the word pairs of every two texts, by brute force. The diagonal is 0."""
    pairs = CountVectorizer(token_pattern=r"\w+", ngram_range=(2, 2), binary=True).fit_transform(texts)
    shared, sizes = (pairs @ pairs.T).toarray(), np.diff(pairs.indptr)
    np.fill_diagonal(shared, 0)
    return shared / np.maximum(sizes[:, None] + sizes - shared, 1)


def leaders(texts, labels=None, **settings):
    return find_copies(as_texts(texts), None, None if labels is None else as_labels(labels), **settings).leaders


def dataset(texts, classes=None, **columns):
    table = pa.table({"text": texts, "label": classes or ["a"] * len(texts), **columns})
    return read_dataset(
        table, ReadOptions(text="text", labels="label", text_pair="other" if "other" in columns else None)
    )


def rows_of(texts):
    return Texts(as_texts(texts))


@pytest.mark.parametrize(
    "forms",
    [
        ["Good food", "GOOD FOOD!!", " good\tfood. ", "good-food", "goodfood", "Ｇｏｏｄ　ｆｏｏｄ", "go\xadod_food"],
        ["don't go", "Dont go", "don’t  go…"],
        ["café naïve", unicodedata.normalize("NFD", "CAFÉ NAÏVE")],
        ["Việt", "Vie\u0323\u0302t", "Vi\u00ea\u0323t"],
        ["Straße", "STRASSE"],
        ["ΟΔΟΣ", "οδος"],
        ["iyi ışık", "İYİ IŞIK"],
        ["很好吃。", "很 好 吃!"],
        ["ガイド", "ｶﾞｲﾄﾞ"],
        ["맛있어요", unicodedata.normalize("NFD", "맛있어요!")],
        ["❤️", "❤!!", " ❤ "],
        ["?!", "? !"],
    ],
)
def test_case_form_spacing_and_punctuation_do_not_count(forms):
    assert not leaders(forms).any()
    assert HeldOut([rows_of(forms[:1])]).copies(rows_of(forms)).all()
    assert leaders(forms, near_copies=0).tolist() == list(range(len(forms)))


def test_different_short_texts_are_no_copies():
    texts = ["😀", "😡", "😀😀", "!!!", "???", ":)", ":(", "=)", "=(", "ok", "ok 👍", "ok 👎", "no", "", "", " ", "___"]
    texts += ["की", "का", "क", "ไม่", "ไม้", "好", "不好", "cafe", "café", "dog bites man", "man bites dog"]
    assert leaders(texts).tolist() == list(range(len(texts)))
    for at, text in enumerate(texts):
        found = HeldOut([rows_of([text])]).copies(rows_of(texts))
        assert np.flatnonzero(found).tolist() == [at] * bool(text.strip())


@pytest.mark.parametrize(
    ("text", "tag", "unrelated"),
    [
        ("这家餐厅的菜非常好吃服务也很周到我们下次一定还会再来", "#美食", "这家酒店的房间非常干净服务也很周到"),
        ("ร้านนี้อาหารอร่อยมากพนักงานบริการดีราคาไม่แพงจะกลับมาอีกแน่นอน", " #อร่อย", "ร้านนี้อาหารไม่อร่อยเลยรอนานมาก"),
        ("खाना बहुत अच्छा था और सेवा भी तेज़ थी हम फिर आएंगे", " #खाना", "खाना बहुत बुरा था और सेवा भी धीमी थी"),
    ],
)
def test_near_copies_in_other_scripts(text, tag, unrelated):
    assert leaders([text, text + tag, unrelated]).tolist() == [0, 0, 2]


@pytest.mark.parametrize("bound", [0.5, 0.7, 0.8, 0.9])
@pytest.mark.parametrize("length", [8, 30, 150, 600])
def test_the_pairs_of_brute_force_are_found_and_few_others(edited, length, bound):
    texts = edited(length)
    overlap, found = jaccard(texts), leaders(texts, near_copies=bound)
    together = found[:, None] == found
    np.fill_diagonal(together, False)
    assert together[overlap >= bound].mean() >= 0.95
    assert (overlap[together] < bound - 0.15).mean() <= 0.02

    copied = HeldOut([rows_of(texts[::2])], near_copies=bound).copies(rows_of(texts[1::2]))
    closest = overlap[1::2, ::2].max(axis=1)
    assert copied[closest >= bound].mean() >= 0.95
    assert (closest[copied] < bound - 0.15).mean() <= 0.02


def test_order_batches_and_spilling_change_nothing(monkeypatch, form_letters):
    texts = make_reviews(3000)["text"].to_pylist() + form_letters(600)[0]
    monkeypatch.setattr("glu_fast.copies._sketches._WINDOWS", (3, 3))
    expected = leaders(texts)
    monkeypatch.setattr("glu_fast.copies._groups._HELD_BYTES", 1000)
    monkeypatch.setattr("glu_fast.copies._groups._BATCH_ROWS", 700)
    order = np.random.default_rng(0).permutation(len(texts))
    finder = CopyFinder()
    for batch in np.array_split(order, 7):
        finder.add(finder.sketch(as_texts(texts).take(batch)))
    found = finder.groups().leaders
    assert len({*zip(found, expected[order], strict=True)}) == len(set(found)) == len(set(expected)) < len(texts)


def test_awkward_bytes_and_the_longest_expansions_stay_in_bounds():
    pick = random.Random(0)
    pieces = ["ﷺ", "㌖", "¼", "\0", "\u0301", "ก่", "한", "\U000e0100", "\U0010ffff", "a", " "]
    texts = [piece * 300 for piece in pieces] + ["".join(pick.choices(pieces, k=n % 40)) for n in range(300)]
    texts.append(" ".join(map(str, range(70_000))))
    found = leaders(texts * 2)
    assert (found[: len(texts)] == found[len(texts) :]).sum() == sum(bool(text.strip(" \0")) for text in texts)
    assert len(leaders([])) == 0
    assert not HeldOut([]).copies(rows_of(["a"])).any()


def test_many_copies_of_one_text_are_one_large_group(edited):
    spam = " ".join(f"buy{n}" for n in range(20))
    texts = [f"{spam} #tag{n}" for n in range(5000)] + [spam] * 5000 + edited(10, 5000)
    found = find_copies(as_texts(texts))
    assert (found.large_groups, found.template_rows) == ([10_000], 0)


def test_the_demo_corpus_splits_evenly_without_leaks():
    data = read_dataset(make_reviews(4000))
    train, valid, test = split_dataset(data)
    overlap = jaccard(data.texts.to_pylist())
    assert (overlap[np.ix_(test, train)].max(axis=1) >= 0.8).mean() <= 0.01
    assert np.allclose([len(train), len(valid), len(test)], [3200, 400, 400], atol=2)
    assert np.allclose(data.labels.take(test).counts, data.labels.counts / 10, atol=2)

    train, _, test = split_dataset(data, near_copies=0)
    assert (overlap[np.ix_(test, train)].max(axis=1) >= 0.8).mean() > 0.1


def assert_even(data, parts):
    for rows, share in zip(parts, (0.8, 0.1, 0.1), strict=True):
        assert np.allclose(data.labels.take(rows).counts, share * data.labels.counts, atol=2.5)


def test_form_letters_are_divided_but_their_true_copies_are_not(form_letters, caplog):
    texts, classes = form_letters(400)
    data = dataset(texts + [text.upper() for text in texts[:50]], classes + classes[:50])
    assert_even(data, split_dataset(data))
    assert "450 rows follow forms" in caplog.text
    assert (copy_groups(data)[400:] == copy_groups(data)[:50]).all()


def test_a_chain_of_small_edits_is_divided():
    texts = [" ".join(f"w{n}" for n in range(start, start + 30)) for start in range(600)]
    data = dataset(texts, ["a", "b", "c"] * 200)
    assert_even(data, split_dataset(data))


@pytest.mark.parametrize(("other_spam", "divided"), [(0, 100), (100, 0)])
def test_a_template_is_divided_only_if_its_label_needs_that(form_letters, edited, other_spam, divided):
    texts = form_letters(100)[0] + edited(12, 450)
    data = dataset(texts, ["spam"] * (100 + other_spam) + ["ham"] * (900 - other_spam))
    assert find_copies(data.texts, None, data.labels).template_rows == pytest.approx(divided, rel=0.05)
    assert_even(data, split_dataset(data))


def test_held_out_rows_do_not_chain_and_see_cleaned_forms_and_swapped_pairs():
    steps = [" ".join(f"w{n}" for n in range(start, start + 21)) for start in (0, 2, 4)]
    assert HeldOut([rows_of(steps[:1])]).copies(rows_of(steps)).tolist() == [True, True, False]
    for near_copies in (0.8, 0):
        held = HeldOut([rows_of(["room 12", "7"])], near_copies=near_copies, clean=Recipe(["digits", "whitespace"]))
        assert held.copies(rows_of(["room 99", "7", "8", "hall 12"])).tolist() == [True, True, False, False]
        pairs = dataset(["a cat", "a pet", "a dog", "a"], other=["a pet", "a cat", "a pet", "cat a pet"])
        found = HeldOut([pairs.take(np.array([0]))], near_copies=near_copies).copies(pairs)
        assert found.tolist() == [True, True, False, False]


def test_removal_takes_synthetic_rows_and_spares_form_letters(form_letters):
    train = dataset(["good food", "fine meal", "bad food"], source_row=[1, 1, 2], synthetic=[0, 1, 0])
    assert HeldOut([rows_of(["Good food!"])]).to_remove(train).tolist() == [True, True, False]
    texts, classes = form_letters(300)
    held, train = HeldOut([rows_of([*texts[200:], texts[0].upper()])]), dataset(texts[:200], classes[:200])
    assert held.copies(train).all()
    assert np.flatnonzero(held.to_remove(train)).tolist() == [0]


def test_without_near_copies_the_parts_are_those_of_the_first_release(tmp_path):
    data = read_dataset(make_reviews(2000))
    expected = stratified_split(data.labels, groups=data.texts, random_state=3)
    parts = split_dataset(data, near_copies=0, random_state=3)
    assert all(map(np.array_equal, parts, expected, strict=True))
    assert (parts[2][:6].tolist(), int(parts[1].sum()), int(parts[2].sum())) == RELEASED
    written = split_files(data.table, tmp_path / "parts", near_copies=0, random_state=3)
    assert read_dataset(written.files["test"]).texts == data.take(parts[2]).texts


@pytest.mark.parametrize("flags", [(), ("--text", "id", "--text-pair", "text")])
def test_the_command_keeps_capitals_and_tags_together(cli, edited, tmp_path, flags):
    originals = edited(15, 100)[::2]
    rows = [
        (at, form, "ab"[at % 2]) for at, text in enumerate(originals) for form in (text, text.upper(), f"{text} #x")
    ]
    with open(tmp_path / "in.csv", "w", newline="") as file:
        csv.writer(file).writerows([("id", "text", "label"), *rows])

    def ids(*more):
        summary = cli("split", tmp_path / "in.csv", "-o", tmp_path / "out", "--force", "--json", *flags, *more).json
        tables = [read_dataset(part["file"]).table for part in summary["parts"].values()]
        return summary["copies"], sum(len(set(table["id"].to_pylist())) for table in tables)

    assert ids() == (200, 100)
    assert ids("--near-copies", "1")[0] == 100
    assert ids("--near-copies", "off")[1] > 120


@pytest.mark.parametrize("value", [0.3, 1.5, -1, True, "0.8", None, float("nan")])
def test_a_bad_bound_is_refused(value):
    with pytest.raises(GluError, match="near_copies must be"):
        CopyFinder(value)


def test_the_flag_says_what_it_takes(cli):
    assert "or off" in cli("split", "in.csv", "-o", "out", "--near-copies", "2", code=2).err

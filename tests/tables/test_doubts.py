"""Readings that no one would intend stop with advice, and the advice gives the right result."""

import pyarrow as pa
import pytest

from glu_fast import GluError
from glu_fast.tables import ReadOptions, read_dataset


def table(**columns):
    size = len(next(iter(columns.values())))
    return pa.table({"text": [f"text number {at}" for at in range(size)], **columns})


def counts(data, **options):
    labels = read_dataset(data, ReadOptions(**options)).labels
    return dict(zip(labels.names, labels.counts.tolist(), strict=True))


def test_ratings_in_halves_need_no_flag():
    assert counts(table(stars=[1, 1.5, 4.5] * 4)) == {"1": 4, "1.5": 4, "4.5": 4}


def test_tags_in_angle_brackets():
    assert counts(table(tags=["<c#><.net>", "<c#>", ""])) == {".net": 1, "c#": 2}


def test_every_column_of_vote_counts_is_cut():
    data = table(food=[2, 3, 3, 0], price=[0, 1, 0, 2], service=[1, 0, 0, 3], year=[2020, 2021, 2022, 2023])
    assert counts(data, at_least=2) == {"food": 3, "price": 1, "service": 1}


@pytest.mark.parametrize("gaps", [[-1] * 4, [-1.0] * 4, ["-1"] * 4, [-1, -1, -1, 0], [-1, None, -1, None]])
@pytest.mark.parametrize(("yes", "no", "absent"), [(1, 0, None), ("pos", "neut", "neut")])
def test_a_column_that_is_not_yet_annotated_is_still_a_label(gaps, yes, no, absent):
    gaps = [str(no if gap == 0 else gap) if absent and gap is not None else gap for gap in gaps]
    data = table(food=[yes, no, yes, no], price=[no, no, no, yes], view=gaps)
    assert counts(data, partial_labels=True, absent=absent) == {"food": 2, "price": 1, "view": 0}


def test_the_values_of_a_single_aspect():
    data = table(food=["pos", "neut", "neg", "pos"] * 2)
    assert counts(data, absent="neut", with_values=True) == {"food=neg": 2, "food=pos": 4}
    assert read_dataset(data, ReadOptions(absent="neut", with_values=True)).aspects == (("food=neg", "food=pos"),)
    with pytest.raises(GluError, match="one column an aspect"):
        counts(table(labels=["food,price", "food"]), with_values=True)


def test_objects_with_opinions():
    data = table(aspects=[[{"category": "food", "polarity": "positive"}], [{"category": "price", "polarity": "bad"}]])
    with pytest.raises(GluError, match=r'add --absent ""\. .* add --with-values'):
        counts(data)
    assert counts(data, absent="") == {"food": 1, "price": 1}
    assert counts(data, with_values=True) == {"food=positive": 1, "price=bad": 1}


def test_a_row_for_each_text_and_label_with_a_verdict():
    rows = [{"text": f"text {at}", "label": name, "applies": int(name == "a")} for at in range(8) for name in "ab"]
    with pytest.raises(GluError, match="If column 'applies' says whether the label applies"):
        counts(pa.Table.from_pylist(rows))


def test_raters_who_shared_the_texts_out_need_no_majority():
    rows = [{"id": at, "text": f"text {at}", "label": ["a"] * (at % 2 == who)} for who in (0, 1) for at in range(8)]
    with pytest.raises(GluError, match=r"add --merge-by id\."):
        counts(pa.Table.from_pylist(rows))
    assert counts(pa.Table.from_pylist(rows), merge_by="id") == {"a": 8}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '{\n "name": "x",\n "data": [{"text": "a b", "label": "x"}]\n}', "rows inside data"),
        ("a.json", '{"text": ["a b", "c d"], "label": ["x", "y"]}', "rows inside text, label"),
        ("a.tar.gz", "x", "Unpack it first"),
    ],
)
def test_the_cause_is_named(file, name, content, cause):
    with pytest.raises(GluError, match=cause):
        read_dataset(file(content, name))


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ('{"0": "a", "1": "b",}', "not valid JSON.*line 1"),
        ('{"0": "a", "1": ""}', "no name for id 1"),
        ('{"0": "a", "2": "b"}', "Its ids are 0, 2"),
    ],
)
def test_a_fault_in_the_label_names_is_named(file, names, cause):
    with pytest.raises(GluError, match=cause):
        counts(table(label=[0, 1]), label_names=file(names, "names.json"))

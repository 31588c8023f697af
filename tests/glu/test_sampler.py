"""What `GroupLevelUnderSampler` takes and gives back, and where it runs."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import glu_fast
from glu_fast import GluError, GroupLevelUnderSampler


@pytest.fixture(scope="module")
def case(generate):
    texts, y = generate(600, n_labels=3)
    return texts, y, GroupLevelUnderSampler().fit(texts, y).sample_indices_


TEXTS = {
    "tuple": tuple,
    "object array": lambda texts: np.array(texts, object),
    "unicode array": np.array,
    "string array": lambda texts: np.array(texts, np.dtypes.StringDType()),
    "column array": lambda texts: np.array(texts)[:, None],
    "series": lambda texts: pd.Series(texts, index=np.arange(len(texts))[::-1], name="review"),
    "object series": lambda texts: pd.Series(texts, dtype=object),
    "categorical": lambda texts: pd.Series(texts, dtype="category"),
    "frame": lambda texts: pd.DataFrame({"review": texts}),
    "polars": lambda texts: pl.Series("review", texts),
    "polars frame": lambda texts: pl.DataFrame({"review": texts}),
    "arrow": pa.array,
    "chunked": lambda texts: pa.chunked_array([texts[:7], texts[7:]]),
    "arrow table": lambda texts: pa.table({"review": texts}),
}


def names(y):
    return [["abc"[column] for column in np.flatnonzero(row)] for row in y]


LABELS = {
    "lists": np.ndarray.tolist,
    "bool": lambda y: y.astype(bool),
    "float": lambda y: np.asfortranarray(y, float),
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
    "frame": lambda y: pd.DataFrame(y, index=np.arange(len(y)) * 2, columns=list("abc")).astype(
        {"a": bool, "b": "Int8"}
    ),
    "polars": lambda y: pl.DataFrame(y, schema=list("abc")),
    "arrow": lambda y: pa.table(dict(zip("abc", y.T, strict=True))),
    "names": names,
    "sets": lambda y: [set(row) for row in names(y)],
    "ids": lambda y: [np.flatnonzero(row).tolist() for row in y],
    "series of names": lambda y: pd.Series(names(y)),
    "polars names": lambda y: pl.Series(names(y)),
    "arrow names": lambda y: pa.array(names(y)),
}


def assert_same_kind(after, before, rows):
    assert type(after) is type(before)
    for attribute in ("dtype", "schema", "type", "name"):
        assert getattr(after, attribute, None) == getattr(before, attribute, None)
    if isinstance(before, pd.DataFrame | pd.Series):
        assert after.equals(before.iloc[rows])


@pytest.mark.parametrize("kind", TEXTS)
def test_text_containers(case, kind):
    texts, y, rows = case
    X = TEXTS[kind](texts)
    kept, _ = GroupLevelUnderSampler().fit_resample(X, y)
    assert np.asarray(kept).ravel().tolist() == [texts[row] for row in rows]
    assert_same_kind(kept, X, rows)


@pytest.mark.parametrize("kind", LABELS)
def test_label_containers(case, kind):
    texts, y, rows = case
    y = LABELS[kind](y)
    kept_texts, kept = GroupLevelUnderSampler().fit_resample(texts, y)
    assert kept_texts == [texts[row] for row in rows]
    assert_same_kind(kept, y, rows)


def test_the_report_has_tables_x_and_xi(case):
    texts, y, rows = case
    report = GroupLevelUnderSampler().fit(texts, pd.DataFrame(y, columns=list("abc"))).report_
    for level in report.levels:
        for spread, part in ((level.before, y), (level.after, y[rows])):
            sizes = np.unique(part[part.sum(axis=1) == level.level], axis=0, return_counts=True)[1]
            expected = sizes.sum(), len(sizes), sizes.min(), sizes.max(), sizes.mean(), sizes.std()
            assert tuple(vars(spread).values()) == pytest.approx(expected)
    assert report.levels[1].smallest == ("c",)
    assert report.to_dict()["label_counts_kept"] == dict(zip("abc", y[rows].sum(axis=0), strict=True))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.array([[1.0], [np.nan]]), [[0, 1], [1, 0]], "nan in row 1"),
        (sparse.csr_array([[np.inf], [1.0]]), [[0, 1], [1, 0]], "inf in row 0"),
        (["a", "b"], np.array([[0, 1], [2, 0]]), "row 1, column 0 holds 2"),
        (["a", "b"], [[0, 1, 0], [0.6, 0, 0]], "row 1, column 0 holds 0.6"),
        (["a", "b"], np.array([[0, 1], [np.nan, 0]]), "holds nan"),
        (["a", "b"], pd.DataFrame({"a": [1, None], "b": [0, 1]}, dtype="Int8"), "missing values"),
        (["a", "b"], [["x"]], "2 rows but y has 1"),
        (["a", 3], ["x", "y"], "must be strings"),
        ([["a", "b"], ["c"]], ["x", "y"], "differ in length"),
        (pd.DataFrame({"text": ["a"], "n": [1]}), ["x"], "one column of texts"),
        ("ab", ["x", "y"], "one entry a row"),
        ([], [], "no rows"),
    ],
)
def test_bad_input(X, y, message):
    with pytest.raises(GluError, match=message):
        GroupLevelUnderSampler().fit(X, y)


@pytest.mark.parametrize("setting", [{"keep": 0}, {"keep": 1.5}, {"select": "best"}, {"min_member": 0}, {"n_jobs": 0}])
def test_bad_settings(setting):
    with pytest.raises(GluError, match=next(iter(setting))):
        GroupLevelUnderSampler(**setting).fit(["a"], ["x"])


def kept_rows(case):
    return GroupLevelUnderSampler().fit(*case[:2]).sample_indices_.tolist()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_from_several_threads_and_after_a_fork(case):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(kept_rows, [case] * 8)) == [case[2].tolist()] * 8
    with multiprocessing.get_context("fork").Pool(1) as children:
        assert children.apply_async(kept_rows, [case]).get(60) == case[2].tolist()


def test_an_install_with_no_writable_cache_folder(tmp_path):
    """A file stands where each cache folder would go, which stops root too."""
    shutil.copytree(Path(glu_fast.__file__).parent, tmp_path / "glu_fast", ignore=shutil.ignore_patterns("__pycache__"))
    blocker = tmp_path / "glu_fast/_kernels/__pycache__"
    blocker.touch()
    (tmp_path / "in.csv").write_text("text,label\n" + "some words,a\n" * 30 + "other words,b\n")
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker))
    command = [sys.executable, "-m", "glu_fast", "resample", "in.csv", "-o", "out.csv"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | blocked, capture_output=True, text=True)
    assert "Kept 11 of 31 rows" in done.stdout, done.stderr
    assert done.stderr.count("Compiling kernels") == 1

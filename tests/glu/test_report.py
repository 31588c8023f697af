"""What resampling tells the user."""

import logging
import shlex

import numpy as np
import pytest

from glu_fast import GroupLevelUnderSampler, Resampling, resample_files
from glu_fast.glu import cuts

Y = [["food"]] * 300 + [["staff"]] * 100 + [["wifi"]] * 20 + [["food", "staff"]] * 4
TEXTS = [f"text {row}x" for row in range(len(Y))]


def test_findings_name_the_balance_and_where_the_cap_came_from():
    summary, balance, cap = GroupLevelUnderSampler().fit(TEXTS, Y).report_.findings()
    assert summary == "Kept 72 of 424 rows and all 4 label sets; 352 dropped by the method."
    assert "had 15.2 times as many rows as the rarest, and now has 1.4 times" in balance
    assert "is wifi, with 20 rows" in cap
    assert "to 24 rows at most" in cap


def test_a_rule_that_drops_nothing_says_so():
    summary, cap = GroupLevelUnderSampler(ratio_baseline=1000).fit(TEXTS, Y).report_.findings()
    assert "Kept 424 of 424 rows" in summary
    assert "found no label set" in cap


@pytest.mark.parametrize("method", ["glu", "random"])
def test_the_summary_counts_and_names_lost_labels(method):
    y = [[f"tag{row % 50}"] for row in range(200)]
    sampler = Resampling(method, keep=30).sampler()
    lost = {names[0] for names in y} - {names[0] for names in sampler.fit_resample(TEXTS[:200], y)[1]}
    assert set(sampler.report_.to_dict()["labels_lost"]) == lost
    assert f"{len(lost)} of 50 labels were lost altogether" in sampler.report_.summary()
    assert f"and {len(lost) - 5} more" in str(sampler.report_)


@pytest.mark.parametrize("method", ["glu", "random"])
def test_a_label_that_a_filter_took_is_lost_but_one_without_rows_is_not(tmp_path, method):
    (tmp_path / "in.csv").write_text("text,food,terse,unused\n" + "three whole words,1,0,0\n" * 9 + "word,0,1,0\n")
    report = resample_files(tmp_path / "in.csv", tmp_path / "out.csv", None, Resampling(method, 5), min_words=2)
    assert report.lost_labels == ["terse"]
    assert "1 of 2 labels was lost" in report.summary()


def test_repr_is_a_line_and_print_is_the_table():
    report = GroupLevelUnderSampler().fit(TEXTS, Y).report_
    assert repr(report) == "<Report: Kept 72 of 424 rows and all 4 label sets>"
    assert str(report).splitlines()[0].startswith("level  label sets  sets kept")
    assert report.to_frame()[["level", "rows", "rows_kept"]].to_numpy().tolist() == [[1, 420, 68], [2, 4, 4]]


def test_the_command_and_the_page_lead_with_findings(cli, tmp_path):
    rows = "".join(f"{text},{'|'.join(names)}\n" for text, names in zip(TEXTS, Y, strict=True))
    (tmp_path / "my data.csv").write_text("text,tags\n" + rows.replace("wifi", "<b>wifi"))
    page = tmp_path / "page.html"
    printed = cli("resample", tmp_path / "my data.csv", "-o", tmp_path / "out.csv", "--report", page).out
    assert printed.startswith("Kept 72 of 424 rows")
    html = page.read_text("utf-8")
    assert html.index("Kept 72 of 424 rows") < html.index("is &lt;b&gt;wifi") < html.index("MeanIR")
    assert "<b>wifi" not in html
    (command,) = (line for line in printed.splitlines() if line.startswith("  glu-fast compare"))
    assert "all rows" in cli(*shlex.split(command)[1:], "--repeats", 1).out


@pytest.mark.parametrize(("fixed", "a_row", "warning"), [(100, 1, "15 minutes"), (100, 0, None), (0, 1e-6, None)])
def test_slow_scoring_is_announced_before_it_starts(generate, monkeypatch, caplog, fixed, a_row, warning):
    """The clock is made up. What a block costs whatever its rows is not multiplied, and quick rows are not blamed."""
    texts, _ = generate(1200, words=(60, 90))
    monkeypatch.setattr(cuts, "_PAIRS_WORTH_TIMING", 0)
    monkeypatch.setattr(cuts, "_LONG_SECONDS", 1e-4)
    clock = iter([0, 999, 0, fixed + 512 * a_row, 0, fixed + a_row])
    monkeypatch.setattr("glu_fast.glu.scoring.time.thread_time", clock.__next__)
    with caplog.at_level(logging.WARNING):
        GroupLevelUnderSampler(n_jobs=1).fit(texts, np.repeat([0, 1], [900, 300]))
    assert len(caplog.messages) == bool(warning)
    if warning:
        assert caplog.messages[0].startswith(f"Scoring will take about {warning}.")  # for 900 rows
        assert "--keep" in caplog.messages[0]

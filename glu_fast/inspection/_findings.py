"""The figures of an inspection in plain words, and the commands to run next."""

from typing import Any, NamedTuple

from glu_serving.errors import listing

from .._support.terminal import counted, skipped_records
from ..core.compare_limits import MOST_LABELS
from ..tables import ReadOptions
from .label_faults import Typo, rare_finding, typo_finding

_UNEVEN = 3  # the commonest label's rows over the rarest's
_LARGE_ROWS = 50_000  # from here on, training on a subset saves time that is worth a comparison
_LONG_WORDS = 100  # about what a transformer reads at once by default
_MOST_SHEET_ROWS = 1_000_000


class Step(NamedTuple):
    """A command, and a sentence that leads into it."""

    purpose: str
    command: str


def findings(found: dict[str, Any], options: ReadOptions) -> list[str]:
    """`found` has the keys of `Inspection.to_dict`."""
    about_labels: list[str | None]
    if options.labels is None:
        about_labels = [
            f"The data has {counted(found['rows'], 'row')} and no labels. If a column holds labels, name it with "
            "--labels."
        ]
    else:
        typos = typo_finding([Typo(**typo) for typo in found["typos"]], options)
        about_labels = [_size(found), _balance(found), typos, rare_finding(found["rare_labels"]), _unlabelled(found)]
    about_texts = [skipped_records(found["skipped"]), _copies(found, options), _templates(found), _lengths(found)]
    return [finding for finding in (*about_labels, *about_texts) if finding]


def next_steps(found: dict[str, Any], options: ReadOptions, arguments: str) -> list[Step]:
    """`arguments` name the data on a command line."""
    if options.labels is None:
        command = f"glu-fast predict BUNDLE {arguments} -o labelled.parquet"
        return [Step("To label these texts with a trained model, put its folder in place of BUNDLE:", command)]
    review = "review.xlsx" if found["rows"] <= _MOST_SHEET_ROWS else "review.parquet"
    steps = [Step("To list the rows whose labels are likely wrong:", f"glu-fast audit {arguments} -o {review}")]
    if found["rows"] >= _LARGE_ROWS and found["labels"] <= MOST_LABELS:
        steps.append(Step("To see whether a subset of the rows trains as well:", f"glu-fast compare {arguments}"))
    return [*steps, Step("To train, test and export a model:", f"glu-fast run {arguments} -o model")]


def _size(found: dict[str, Any]) -> str:
    size = f"The data has {counted(found['rows'], 'row')} and {counted(found['labels'], 'label')}."
    if [level["level"] for level in found["levels"]] == [1]:
        return f"{size} Every row has exactly one."
    combinations = counted(found["label_sets"], "combination")
    return f"{size} A row has {found['cardinality']:.1f} labels on average, and they occur in {combinations}."


def _balance(found: dict[str, Any]) -> str | None:
    counts = {name: rows for name, rows in found["label_counts"].items() if rows}
    if len(counts) < 2:
        return None
    most, fewest = max(counts, key=counts.__getitem__), min(counts, key=counts.__getitem__)
    if found["max_ir"] < _UNEVEN:
        return f"The labels are fairly balanced, with {counts[fewest]:,} to {counts[most]:,} rows each."
    return (
        f"The labels are imbalanced: {listing([most])} has {counts[most]:,} rows, {found['max_ir']:,.0f} times as many "
        f"as {listing([fewest])}, which has {counts[fewest]:,}. "
        "Judge a model by macro-F1, in which every label counts alike."
    )


def _unlabelled(found: dict[str, Any]) -> str | None:
    if not (rows := found["unlabelled_rows"]):
        return None
    return (
        f"There is no label on {counted(rows, 'row')}{_share(rows, found)}. A model learns from such a row that no "
        "label applies. If nobody has labelled them yet, leave them out with --skip-unlabelled."
    )


def _copies(found: dict[str, Any], options: ReadOptions) -> str | None:
    exact = found["duplicate_rows"]
    rows = max(exact, found["near_copy_rows"] or 0)
    if not rows:
        return None
    sentence = f"{counted(rows, 'row')}{_share(rows, found)} {'copies' if rows == 1 else 'copy'} an earlier text"
    sentences = [f"{sentence}: {exact:,} exactly and {rows - exact:,} nearly." if rows > exact else f"{sentence}."]
    if groups := found["large_copy_groups"]:
        sentences.append(f"The largest group of copies has {groups[0]:,} rows.")
    if options.labels is not None:
        sentences.append("A split keeps copies on one side, so they will not raise test scores.")
    if found["conflicting_texts"] and not options.partial_labels:
        sentences.append(f"The exact copies of {counted(found['conflicting_texts'], 'text')} have different labels.")
    return " ".join(sentences)


def _templates(found: dict[str, Any]) -> str | None:
    if not (rows := found["template_rows"]):
        return None
    return (
        f"{rows:,} rows follow forms or templates, and are too many to keep together as copies. Test scores will hold "
        "only for new texts of the same forms."
    )


def _lengths(found: dict[str, Any]) -> str:
    words = found["text_lengths"]["words"]
    sentences = [f"A typical text has {counted(words['median'], 'word')}, and the longest has {words['max']:,}."]
    if words["p95"] > _LONG_WORDS:
        sentences.append(f"One in twenty has {words['p95']:,} or more, and long texts take longer to train on.")
    if empty := found["empty_texts"]:
        sentences.append(f"{counted(empty, 'text')} {'is' if empty == 1 else 'are'} empty.")
    return " ".join(sentences)


def _share(rows: int, found: dict[str, Any]) -> str:
    share = rows / found["rows"]
    return f" ({share:.0%})" if share >= 0.01 else ""

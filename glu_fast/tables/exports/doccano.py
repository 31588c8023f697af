"""doccano's exports: `id`, the text, `label` and `Comments`. In CSV, labels are joined by #.

Unless a project shares its annotations, the archive has a file for each member. Every file lists every text, with no
label where that member gave none.
"""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from glu_serving.errors import GluError

from ...core.arrow import as_strings
from ..nested import objects_of
from .answers import Answer, Export, names_in


def recognise(table: pa.Table) -> Export | None:
    columns = set(table.column_names)
    if not {"id", "label", "Comments"} <= columns or not {"text", "data"} & columns:
        return None
    cells = objects_of(table["label"])
    if any(isinstance(item, list | dict) for cell in cells if isinstance(cell, list) for item in cell):
        return None  # spans, not classes

    def answers(question: str) -> Iterator[Answer]:
        ids = as_strings(table["id"]).to_pylist()
        answered = {ids[row] for row, cell in enumerate(cells) if names_in(cell)}
        for row, cell in enumerate(cells):
            if names_in(cell) or ids[row] not in answered:
                yield Answer(row, _names(cell) if isinstance(cell, str) else names_in(cell))

    return Export(
        "doccano",
        ["label"],
        answers,
        item=["id"],
        bookkeeping=["Comments"],
        spell="#".join,
        separator="#",
        lists_unseen=True,
    )


def _names(cell: str) -> list[str]:
    """Only the last # of a run separates, and none at the end, so that c# stays whole."""
    return names_in(re.split(r"#(?=[^#])", cell))


def plain_fasttext(lines: pa.LargeStringArray) -> pa.LargeStringArray:
    """doccano writes a fastText line as a cell of CSV, and ends it with a space and any comments."""
    if not any(pc.any(marked).as_py() for marked in (pc.starts_with(lines, '"__label__'), pc.ends_with(lines, " "))):
        return lines
    is_quoted = pc.match_substring_regex(lines, r'^"(__label__.*| .* )"$')
    if pc.any(pc.and_not(pc.starts_with(lines, '"__label__'), is_quoted)).as_py():
        raise GluError("a quoted text goes on over several lines, as doccano writes them. Export JSONL instead.")
    unquoted = pc.replace_substring(pc.utf8_slice_codeunits(lines, 1, -1), '""', '"')
    return pc.replace_substring_regex(pc.if_else(is_quoted, unquoted, lines), " __comment__.*", "")

"""The text of PDF and plain text files. Worker processes import this module, so it stays light."""

import codecs
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from glu_serving.errors import require

from .._support.threads import thread_count

SUFFIXES = (".pdf", ".txt", ".md")
_SECONDS_ALONE = 0.5  # about what it takes to start the workers


class Document(NamedTuple):
    """A file's text, or with no text the reason why. A fault beside a text is about a part of the file."""

    text: str
    fault: str = ""


def read_documents(paths: Sequence[Path], encoding: str, n_jobs: int | None) -> Iterator[Document]:
    """Read files in order. PDFium is not thread-safe, so long jobs go to processes."""
    if any(path.suffix.lower() == ".pdf" for path in paths):
        require("text", "pypdfium2")
    encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    workers, started = thread_count(n_jobs), time.monotonic()
    for done, path in enumerate(paths):
        spent = time.monotonic() - started
        if workers > 1 and spent > _SECONDS_ALONE and spent / max(done, 1) * (len(paths) - done) > 3 * _SECONDS_ALONE:
            from joblib import Parallel, delayed

            jobs = (delayed(read_document)(rest.absolute(), encoding) for rest in paths[done:])
            yield from Parallel(workers, return_as="generator")(jobs)
            return
        yield read_document(path, encoding)


def read_document(path: Path, encoding: str) -> Document:
    """Read one file; a file that cannot be read is a result, not an error."""
    try:
        if path.suffix.lower() == ".pdf":
            return _read_pdf(path.read_bytes())
        text = path.read_text(encoding).strip()
        if "\0" not in text:
            return Document(text, "" if text else "empty file")
    except UnicodeError:
        pass
    except OSError as error:
        return Document("", f"cannot be opened: {error.strerror}")
    return Document("", f"not {encoding.removesuffix('-sig')} text; name its encoding with --encoding")


def _read_pdf(content: bytes) -> Document:
    import pypdfium2 as pdfium

    texts, scanned = [], []
    try:
        with closing(pdfium.PdfDocument(content)) as document:
            for number, page in enumerate(document, 1):
                texts.append(page.get_textpage().get_text_bounded().strip())
                if not texts[-1] and any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
                    scanned.append(str(number))
                page.close()
    except pdfium.PdfiumError as error:
        locked = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        return Document("", "encrypted PDF" if locked else "damaged PDF")
    # PDFium writes a hyphen at the end of a line as U+0002.
    text = "\n".join(filter(None, texts)).replace("\r\n", "\n").replace("\x02", "-\n")
    if not text:
        return Document("", "image-only PDF; it needs OCR" if scanned else "PDF with no text")
    return Document(text, f"image-only page {', '.join(scanned)}; it needs OCR" if scanned else "")

"""The file behind every writer of text."""

import codecs
import gzip
import lzma
from pathlib import Path
from typing import Any

import pyarrow as pa

from glu_serving.errors import GluError

from ...core.arrow import content, from_strings
from ..files import CODECS, packing_of
from ..options import FileLayout


def _open(path: Path, codec: str | None) -> Any:
    """At quick levels of compression. The same rows always give the same bytes."""
    if codec == "gzip":
        return gzip.GzipFile(path, "wb", compresslevel=3, mtime=0)
    if codec == "xz":
        return lzma.LZMAFile(path, "wb", preset=1)
    return pa.CompressedOutputStream(str(path), codec) if codec else path.open("wb")


class TextWriter:
    """Writes UTF-8 strings end to end, in the layout's encoding and compression."""

    def __init__(self, path: Path, layout: FileLayout) -> None:
        self.layout = layout
        self._stream = _open(path, CODECS.get(packing_of(layout.extension)))
        self._encoder = None if layout.encoding == "utf-8" else codecs.getincrementalencoder(layout.encoding)()
        if layout.bom:
            self.put("\ufeff")

    def put(self, strings: pa.LargeStringArray | str) -> None:
        data = content(from_strings([strings]) if isinstance(strings, str) else strings).data
        try:
            self._stream.write(self._encoder.encode(str(data, "utf-8")) if self._encoder else data)
        except UnicodeEncodeError as error:
            lost = error.object[error.start]
            raise GluError(f"{self.layout.encoding} has no {lost!r}. Write Parquet or JSON Lines instead.") from None

    def close(self) -> None:
        self._stream.close()

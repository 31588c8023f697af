"""Plain text with one text a line, decoded as it arrives."""

import codecs
import io
from collections.abc import Iterator
from typing import Any

from glu_serving.errors import GluError

from .files import looks_like_utf16
from .options import MAX_TEXT_BYTES, ReadOptions


def text_lines(stream: Any, source: str, encoding: str = "utf-8") -> Iterator[list[str]]:
    """The lines of a binary stream, empty ones too, without their ends. Each list holds those that have arrived.

    `source` is the stream's name in an error.
    """
    codec = "utf-8-sig" if ReadOptions(encoding=encoding).is_utf8 else encoding
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec)(), translate=True)
    rest, done, last = "", 0, False
    while not last:
        block = stream.read1(1 << 20)
        last = not block
        try:
            rest += decoder.decode(block, last)
            if not done and looks_like_utf16(rest):
                raise UnicodeError
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            line = done + 1 + bytes(before).count(b"\n")
            raise GluError(
                f"{source} is not {encoding} text at line {line:,}. Give its --encoding, such as cp1252 or utf-16."
            ) from None
        *lines, rest = rest.split("\n")
        if last and rest:
            lines.append(rest)
        if len(rest) > MAX_TEXT_BYTES:
            raise GluError(
                f"{source}, line {done + 1:,}: a text of over {MAX_TEXT_BYTES >> 20} MB, which is the limit."
            )
        done += len(lines)
        if lines:
            yield lines

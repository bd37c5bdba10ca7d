"""Telling how a text file was saved."""

import codecs
import json
from typing import BinaryIO

_CHUNK_BYTES = 2**20
# What Chinese editions of Windows save in. It contains GBK and GB2312.
_CHINESE = "gb18030"


class BadFileError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def encoding_of(file: BinaryIO, declared: str | None = None) -> str:
    """An encoding that reads the whole file. Editors convert a file and leave what it declares."""
    file.seek(0)
    by_first_bytes = json.detect_encoding(file.read(4))
    candidates: list[str] = [by_first_bytes]
    if by_first_bytes == "utf-8":
        candidates += [declared, _CHINESE] if declared and _extends_ascii(declared) else [_CHINESE]
    bad_lines = []
    for encoding in candidates:
        if (line := _first_bad_line(file, encoding)) is None:
            return encoding
        bad_lines.append(line)
    raise BadFileError(max(bad_lines), "it is not text in UTF-8, UTF-16 or GBK; save it as UTF-8")


def _extends_ascii(encoding: str) -> bool:
    sample = r"<a b='.\+-'>"
    try:
        return sample.encode(encoding) == sample.encode()
    except (LookupError, ValueError):
        return False


def _first_bad_line(file: BinaryIO, encoding: str) -> int | None:
    file.seek(0)
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        while chunk := file.read(_CHUNK_BYTES):
            line += decoder.decode(chunk).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].count(b"\n")
    except UnicodeError:
        return line
    finally:
        file.seek(0)
    return None

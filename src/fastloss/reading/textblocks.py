"""A text file as blocks of whole records in UTF-8, each of which can be parsed alone."""

from __future__ import annotations

import codecs
import csv
import io
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

FIRST_BLOCK = 1 << 16  # bytes; blocks double from here, so that a look at a file's start stays cheap
LARGEST_BLOCK = 1 << 20
LONGEST_RECORD = 1 << 24

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1251", "cp1252"]


def open_bytes(path: str) -> Any:
    return pa.input_stream(path, compression=_CODECS.get(Path(path).suffix.lower()))


def is_compressed(path: str) -> bool:
    return Path(path).suffix.lower() in _CODECS


def guess_encoding(path: str) -> str:
    with open_bytes(path) as file:
        head = file.read(FIRST_BLOCK)
    if head.isascii() and b"\0" not in head:  # nothing to go by; of all encodings, only UTF-8 fails loudly if wrong
        return "utf-8"
    import chardet

    # Lines of mere digits say nothing about the encoding, and drown those that do.
    telling = b"".join(line for line in head.splitlines(keepends=True) if not line.isascii()) or head[:1000]
    return chardet.detect(telling[:8000], include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def blocks(path: str, encoding: str, skip: int = 0) -> Generator[bytes, None, None]:
    """The file after its first `skip` bytes of UTF-8."""
    with open_bytes(path) as raw:
        is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
        file = raw if is_utf8 else pa.transcoding_input_stream(raw, encoding, "utf-8")
        file.read(skip)
        size, rest = FIRST_BLOCK, b""
        while more := file.read(size):
            data = rest + more
            cut = _last_record_end(data)
            if cut:
                yield data[:cut]
            elif len(data) > LONGEST_RECORD:
                raise OSError(f"it has a line of over {LONGEST_RECORD >> 20} MiB, so it is not a table")
            size, rest = min(2 * size, LARGEST_BLOCK), data[cut:]
        if rest:
            yield rest


def _line_start(data: bytes, before: int) -> int:
    newline = data.rfind(b"\n", 0, before)
    return max(newline, data.rfind(b"\r", newline + 1, before - (data[before : before + 1] in (b"", b"\n")))) + 1


def _last_record_end(data: bytes) -> int:
    """The last line end with an even number of quotes before it.

    If a stray quote spoils the count, any line end is taken; should that split a quoted value, the
    parser finds the quote left open and says so.
    """
    cut = last = _line_start(data, len(data))
    if b'"' not in data:
        return cut
    quotes = data.count(b'"', 0, cut)
    while quotes % 2:
        earlier = _line_start(data, data.rfind(b'"', 0, cut))
        if last - earlier > FIRST_BLOCK * 4 or not earlier:
            return last if len(data) > FIRST_BLOCK * 4 else 0
        quotes, cut = quotes - data.count(b'"', earlier, cut), earlier
    return cut


def line_count(data: bytes) -> int:
    """How many line ends there are."""
    returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + returns


class BadRecord(Exception):
    """Takes a line's number within its block, and what is wrong with it."""


def records(data: bytes, delimiter: str, strict: bool = True) -> Iterator[tuple[int, int, list[str]]]:
    """Each record's first and last line within the block, counted from 1, and its cells."""
    text = io.StringIO(data.decode("utf-8-sig", "replace"), newline="")
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict)
    last = 0
    try:
        for cells in reader:
            yield last + 1, (last := reader.line_num), cells
    except csv.Error as error:
        raise BadRecord(last + 1, f"has a quote that is not closed where its value ends ({error})") from None


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(" \t\xa0\x1a")

"""A text file as blocks of whole records in UTF-8, each of which can be parsed alone."""

from __future__ import annotations

import codecs
import csv
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

HEAD_BYTES = 1 << 16
LARGEST_BLOCK = 1 << 20
LONGEST_RECORD = 1 << 24

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


def open_bytes(path: str) -> Any:
    if Path(path).suffix.lower() in (".zip", ".xz", ".7z", ".rar", ".tar"):
        raise OSError(f"unpack it first; only {', '.join(_CODECS)} are read as they are")
    return pa.input_stream(path, compression=_CODECS.get(Path(path).suffix.lower()))


def is_compressed(path: str) -> bool:
    return Path(path).suffix.lower() in _CODECS


def _utf8(path: str, encoding: str) -> Any:
    raw = open_bytes(path)
    is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
    return raw if is_utf8 else pa.transcoding_input_stream(raw, encoding, "utf-8")


def first_lines(path: str, encoding: str, count: int) -> list[bytes]:
    with _utf8(path, encoding) as file:
        head = file.read(HEAD_BYTES // 4)
        while line_count(head) <= count and len(head) < LONGEST_RECORD and (more := file.read(len(head))):
            head += more
    return list(head.splitlines(keepends=True)[:count])


def blocks(path: str, encoding: str, skip: int, delimiter: str, width: int, size: int = 0) -> Iterator[bytes]:
    """The file after its first `skip` bytes of UTF-8. Records have about `width` values. Blocks grow from `size`."""
    with _utf8(path, encoding) as file:
        file.read(skip)
        # Each column of a block costs some calls, so wide files get larger blocks. So do those with many to share out.
        rest, largest = b"", LARGEST_BLOCK * max(min(1 + width // 32, 8), min(os.path.getsize(path) >> 24, 4))
        size = size or LARGEST_BLOCK
        while more := file.read(size):
            data = rest + more
            cut = _last_record_end(data, delimiter.encode(), width)
            if cut:
                yield data[:cut]
            elif len(data) > LONGEST_RECORD:
                raise OSError(f"it has a line, or a quote left open, of over {LONGEST_RECORD >> 20} MiB")
            size, rest = min(4 * size, largest), data[cut:]
        if rest:
            yield rest


def _last_record_end(data: bytes, delimiter: bytes, width: int) -> int:
    newline = data.rfind(b"\n")
    cut = max(newline, data.rfind(b"\r", newline + 1, -1)) + 1  # a last CR may be half of a line end
    if b'"' not in data:
        return cut
    # Following every quote is slow, and needless if the last lines look like whole records. Should they
    # lie inside a quoted value after all, the parser finds its quote left open, and says so.
    last = data[max(0, cut - 8192) : cut].splitlines()[1:][-4:]
    if len(last) == 4 and all(
        line.count(b'"') % 2 == 0 and line.count(delimiter) >= max(1, width - 1) for line in last
    ):
        return cut
    mark = re.escape(delimiter)
    opens = rb"(?:(?<![^%b\r\n])|(?<=%b ))" % (mark, mark)  # a quote anywhere else is an inch mark
    text = rb'[^"\r\n]++|%b"[^"]*+(?:""[^"]*+)*+"|(?!%b)"' % (opens, opens)
    whole = re.match(rb"(?:(?:%b)*+(?:\r\n|\n|\r(?=[^\n])))*+" % text, data)
    return whole.end() if whole else 0


def line_count(data: bytes) -> int:
    """How many line ends there are."""
    returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + returns


def line_starts(data: bytes) -> NDArray[np.intp]:
    """And last, the end of the data."""
    text = np.frombuffer(data, np.uint8)
    is_end = text == ord("\n")
    if b"\r" in data:
        is_end[:-1] |= (text[:-1] == ord("\r")) & ~is_end[1:]
    is_end[-1:] = True
    return np.append(0, np.flatnonzero(is_end) + 1)


class BadRecord(Exception):
    """Takes a line's number within its block, and what is wrong with it."""


def records(data: bytes, delimiter: str, checked: bool = True) -> Iterator[tuple[int, int, list[str]]]:
    """Each record's first and last line within the block, counted from 1, and its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), len(data)))
    lines = io.StringIO(data.decode("utf-8-sig", "replace"), newline="").readlines()
    reader, last = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for cells in reader:
            if checked and cells and (reader.line_num > last + 1 or cells[-1].endswith(("\r", "\n"))):
                _check_line_breaks(lines[last : reader.line_num], delimiter, len(cells))
            yield last + 1, (last := reader.line_num), cells
    except csv.Error as error:
        raise BadRecord(last + 1, f"has a quote that is not closed where its value ends ({error})") from None


def _check_line_breaks(lines: list[str], delimiter: str, width: int) -> None:
    """A stray quote swallows the lines after it. Raise unless these are one record with breaks in its text."""
    next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    rows = [line.split(delimiter) for line in lines]
    if width > 1 and all(len(row) == width and any(cell.strip()[-1:].isdigit() for cell in row) for row in rows):
        raise csv.Error("the lines that it takes in look like orders")


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(" \t\xa0\x1a")

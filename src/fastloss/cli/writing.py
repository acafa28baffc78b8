"""Writes a long table as its rows come, as CSV or Parquet. The file appears whole or not at all."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from ..convert.arrow import is_text, plain
from ..engine.threads import map_ahead
from ..saving import replacing
from .output import FORMULA, FORMULA_SIGNS, NEGATIVE_NUMBER, SPACES

_ROW_GROUP = 1 << 19
_MAY_START_A_FORMULA = np.isin(np.arange(256), list((FORMULA_SIGNS + SPACES).encode()))


def write_tables(path: str, tables: Iterable[pa.Table], threads: int) -> bool:
    """There is one table or more, all with the same names. Gives whether some text got an apostrophe."""
    with replacing(path) as file:
        if path.lower().endswith(".csv"):
            return _write_csv(file, tables, threads)
        _write_parquet(file, tables, threads)
        return False


def _write_csv(file: BinaryIO, tables: Iterable[pa.Table], threads: int) -> bool:
    file.write(codecs.BOM_UTF8)  # Excel needs the mark to read UTF-8
    is_changed = False
    with closing(map_ahead(_as_csv, enumerate(tables), threads)) as texts:
        for text, has_apostrophes in texts:
            file.write(text)
            is_changed |= has_apostrophes
    return is_changed


def _as_csv(numbered: tuple[int, pa.Table]) -> tuple[pa.Buffer, bool]:
    number, table = numbered
    given = [plain(name, each.chunk(0)) for name, each in zip(table.column_names, table.columns, strict=True)]
    columns = list(map(_harmless, given))
    is_changed = any(a is not b and not a.equals(b) for a, b in zip(given, columns, strict=True))
    if len(columns) == 1 and columns[0].null_count:  # readers pass over an empty line, but not over ""
        columns = [columns[0].cast(pa.string()).fill_null("")]
    names = _harmless(pa.array(table.column_names)).to_pylist() if number == 0 else table.column_names
    text = pa.BufferOutputStream()
    csv.write_csv(pa.table(columns, names), text, csv.WriteOptions(include_header=number == 0))
    return text.getvalue(), is_changed


def _harmless(column: pa.Array) -> pa.Array:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not is_text(column) or not _MAY_START_A_FORMULA[_first_bytes(column)].any():
        return column
    import pyarrow.compute as pc

    is_formula = pc.and_not(
        pc.match_substring_regex(column, FORMULA), pc.match_substring_regex(column, NEGATIVE_NUMBER)
    )
    return pc.if_else(is_formula, pc.utf8_replace_slice(column, 0, 0, "'"), column)


def _first_bytes(text: pa.Array) -> NDArray[np.uint8]:
    """For an empty value, some other byte."""
    _, offsets, data = text.buffers()
    starts: NDArray[Any] = np.frombuffer(offsets or b"", np.int64 if pa.types.is_large_string(text.type) else np.int32)
    return np.frombuffer(data or b"0", np.uint8).take(starts[text.offset : text.offset + len(text)], mode="clip")


def _write_parquet(file: BinaryIO, tables: Iterable[pa.Table], threads: int) -> None:
    from pyarrow.parquet import ParquetWriter

    groups = _row_groups(tables)
    first = next(groups)
    labels = [each.name for each in first.schema if not pa.types.is_floating(each.type)]
    with ParquetWriter(file, first.schema, use_dictionary=labels) as writer, ThreadPoolExecutor(1) as aside:
        written = aside.submit(writer.write_table, first)
        for group in groups:
            written.result()
            written = aside.submit(writer.write_table, group)
            if threads == 1:
                written.result()
        written.result()


def _row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """With the first table's types."""
    waiting: list[pa.Table] = []
    schema = None
    for table in tables:
        schema = schema or table.schema
        for own, first in zip(table.schema, schema, strict=True):
            if own.type != first.type and not (_holds_text(own.type) and _holds_text(first.type)):
                raise ValueError(f"column {own.name!r} has the type {first.type} in one file and {own.type} in another")
        waiting.append(table if table.schema == schema else table.cast(schema))
        if sum(map(len, waiting)) >= _ROW_GROUP:
            yield pa.concat_tables(waiting)
            waiting = []
    if waiting:
        yield pa.concat_tables(waiting)


def _holds_text(kind: pa.DataType) -> bool:
    return "string" in str(getattr(kind, "value_type", kind))

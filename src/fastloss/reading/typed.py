"""Sources whose columns already have types: Parquet, Arrow and dataframes."""

from __future__ import annotations

import datetime
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..data.arrays import is_missing, named_columns
from .header import label, positions
from .piece import Chunk, Piece, naming
from .request import Request

_CHUNK_VALUES = 1 << 19
_PIECE_ROWS = 500_000


def _chunk_rows(request: Request) -> int:
    return max(1024, _CHUNK_VALUES // len(request.columns))


def _as_chunks(
    batches: Iterable[pa.RecordBatch], names: Mapping[str, str], first_row: int, request: Request
) -> Iterator[Callable[[], Chunk]]:
    """`names` maps the user's names to the batches' own."""
    size = _chunk_rows(request)
    for batch in batches:
        for start in range(0, batch.num_rows, size):
            rows = batch.slice(start, size)
            columns = {name: rows.column(own) for name, own in names.items()}
            yield partial(Chunk, columns, rows.num_rows, partial(_row, first_row + start), request.options.decimal)
        first_row += batch.num_rows


def _row(first: int, row: int) -> str:
    return f"row {first + row}"


def _own_names(request: Request, header: Sequence[str], source: str) -> dict[str, str]:
    return {name: header[at] for name, at in positions(request.columns, header, source).items()}


class RowGroups(Piece):
    def __init__(self, path: str, groups: range, first_row: int, rows: int) -> None:
        self.name, self._path, self._groups, self._first_row, self._rows = (
            path,
            os.path.abspath(path),
            groups,
            first_row,
            rows,
        )

    def header(self, request: Request) -> list[str]:
        with naming(self.name), _open_parquet(self._path) as file:
            stored = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            return [name for name in file.schema_arrow.names if not (name in stored and name.startswith("__index"))]

    def chunks(self, request: Request) -> Iterator[Callable[[], Chunk]]:
        with naming(self.name), _open_parquet(self._path) as file:
            names = _own_names(request, file.schema_arrow.names, self.name)
            columns = list(dict.fromkeys(names.values()))
            batches = file.iter_batches(_chunk_rows(request), list(self._groups), columns, use_threads=False)
            yield from _as_chunks(batches if self._rows else [], names, self._first_row, request)

    def rough_rows(self, request: Request) -> float:
        return self._rows


def _open_parquet(path: str) -> Any:
    from pyarrow.parquet import ParquetFile

    # Buffered reads keep memory flat even when a whole file is one row group.
    return ParquetFile(path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True)


def parquet_pieces(path: str) -> list[Piece]:
    """Runs of row groups, so that one file can be decoded on several threads."""
    with naming(path), _open_parquet(path) as file:
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    pieces: list[Piece] = []
    first_group = first_row = rows = 0
    for group, size in enumerate(sizes, 1):
        rows += size
        if rows >= _PIECE_ROWS or group == len(sizes):
            pieces.append(RowGroups(path, range(first_group, group), first_row, rows))
            first_group, first_row, rows = group, first_row + rows, 0
    return pieces or [RowGroups(path, range(0), 0, 0)]


class ArrowFile(Piece):
    def __init__(self, path: str) -> None:
        self.name, self._path = path, os.path.abspath(path)

    def _open(self, file: Any, fields: list[int] | None = None) -> tuple[list[str], Iterable[pa.RecordBatch]]:
        is_stream = file.read(6) != b"ARROW1"
        file.seek(0)
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        reader = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file, options=options)
        return reader.schema.names, reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))

    def header(self, request: Request) -> list[str]:
        with naming(self.name), pa.OSFile(self._path) as file:
            return self._open(file)[0]

    def chunks(self, request: Request) -> Iterator[Callable[[], Chunk]]:
        header = self.header(request)
        names = _own_names(request, header, self.name)
        with naming(self.name), pa.OSFile(self._path) as file:
            batches = self._open(file, sorted(map(header.index, set(names.values()))))[1]
            yield from _as_chunks(batches, names, 0, request)

    def rough_rows(self, request: Request) -> float:
        return os.path.getsize(self._path) / (2 * len(self.header(request)))


class Frame(Piece):
    """A pandas, polars or pyarrow table, lazy or not, or a mapping of columns."""

    def __init__(self, frame: Any, name: str = "the dataframe") -> None:
        if not isinstance(frame, Mapping):
            import narwhals as nw

            if not isinstance(nw.from_native(frame, pass_through=True), nw.DataFrame | nw.LazyFrame):
                raise TypeError(f"cannot read orders from {type(frame).__name__}: pass a path, a glob or a dataframe")
        self.name, self._frame = name, frame

    def header(self, request: Request) -> list[str]:
        if isinstance(self._frame, Mapping):
            return list(map(str, self._frame))
        import narwhals as nw

        frame = nw.from_native(self._frame)
        return list(map(str, frame.collect_schema().names() if isinstance(frame, nw.LazyFrame) else frame.columns))

    def chunks(self, request: Request) -> Iterator[Callable[[], Chunk]]:
        names = _own_names(request, self.header(request), self.name)
        columns = named_columns(self._frame, set(names.values())) or {}
        with naming(self.name):
            table = pa.table({own: _to_arrow(columns[own]) for own in set(names.values())})
        if any(column.num_chunks > 1 + table.num_rows // 4096 for column in table.columns):
            table = table.combine_chunks()
        return _as_chunks(table.to_batches(), names, 0, request)

    def rough_rows(self, request: Request) -> float:
        return 0  # it is in memory already


def _to_arrow(column: Any) -> Any:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if hasattr(column, "to_arrow"):
        return column.to_arrow()
    if not isinstance(column, list | tuple) and getattr(column, "dtype", None) != np.dtype(object):
        with suppress(pa.ArrowException):  # a sparse column
            array = pa.array(column, from_pandas=True)
            if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
                return array
            column = [cell if is_missing(cell) else str(cell) for cell in column]  # intervals and periods
    return from_cells([None if is_missing(cell) else cell for cell in column])


def from_cells(cells: Sequence[Any], decimal: str | None = None) -> pa.Array:
    """Python values as a column. Mixed ones all become text, so that each is then judged on its own."""
    kinds = {float if type(cell) is int else type(cell) for cell in cells if cell is not None}
    # pyarrow would read times with and without a zone as if all were like the first.
    if len(kinds) <= 1 and len({cell.tzinfo is None for cell in cells if hasattr(cell, "tzinfo")}) <= 1:
        try:
            return pa.array(cells)
        except (pa.ArrowException, OverflowError):
            pass
    return pa.array([None if cell is None else _as_text(cell, decimal) for cell in cells], pa.string())


def _as_text(cell: Any, decimal: str | None) -> str:
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return label(cell).replace(".", decimal or ".") if isinstance(cell, float) else str(cell)

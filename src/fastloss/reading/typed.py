"""Sources whose columns already have types: Parquet, Arrow and dataframes."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from ..convert.arrow import as_arrow
from ..convert.frames import as_table, column_names, columns_of, indexes_of, stored_indexes
from ..errors import BadValue
from .folders import Found
from .piece import Chunk, File, Load, Piece, naming
from .request import Request

_CHUNK_VALUES = 1 << 19
_PIECE_ROWS = 500_000


def _chunk_rows(request: Request) -> int:
    return max(1024, _CHUNK_VALUES // max(1, len(request.columns)))


def _as_chunks(
    batches: Iterable[Any], names: Mapping[str, str], first_row: int, request: Request, scale: int = 1
) -> Iterator[Load]:
    """`names` maps the user's names to the batches' own."""
    size = scale * _chunk_rows(request)
    for batch in batches:
        for start in range(0, batch.num_rows, size):
            rows = batch.slice(start, size)
            columns = {name: rows.column(own) for name, own in names.items()}
            yield partial(Chunk, columns, rows.num_rows, partial(_row, first_row + start), request.options.decimal)
        first_row += batch.num_rows


def _row(first: int, row: int) -> str:
    return f"row {first + row}"


class _TypedFile(File):
    schema: pa.Schema

    def header(self, request: Request) -> list[str]:
        return list(self.schema.names)

    def indexes(self) -> Collection[str]:
        return stored_indexes(self.schema.names, self.schema)

    def has_timestamps(self, columns: Collection[str]) -> bool:
        return not columns or {field.name for field in self.schema if pa.types.is_timestamp(field.type)} >= set(columns)


class RowGroups(_TypedFile):
    def __init__(self, found: Found, schema: pa.Schema, groups: range, rows: range) -> None:
        super().__init__(found)
        self.schema, self._groups, self._rows = schema, groups, rows

    def chunks(self, request: Request, places: Mapping[str, int]) -> Iterator[Load]:
        names = {name: self.schema.field(at).name for name, at in places.items()}
        levels = [own for name, own in names.items() if name in request.categorical]
        with naming(self.name), _open_parquet(self.path, levels) as file:
            columns = list(dict.fromkeys(names.values()))
            batches = file.iter_batches(_chunk_rows(request), list(self._groups), columns, use_threads=False)
            yield from _as_chunks(batches if self._rows else [], names, self._rows.start, request)

    def rough_rows(self, request: Request) -> float:
        return len(self._rows)


def _open_parquet(path: str, levels: list[str] | None = None) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(
        path,
        read_dictionary=levels,
        buffer_size=1 << 16,  # keeps memory flat even when a whole file is one row group
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",  # Spark's far timestamps would wrap round in nanoseconds
    )


def parquet_pieces(found: Found) -> list[Piece]:
    """Runs of row groups, so that one file can be decoded on several threads."""
    unopened = RowGroups(found, None, range(0), range(0))
    with naming(found.path), _open_parquet(found.path) as file:
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)] or [0]
        schema = file.schema_arrow
    pieces: list[Piece] = []
    first_group = first_row = rows = 0
    for group, size in enumerate(sizes, 1):
        rows += size
        if rows >= _PIECE_ROWS or group == len(sizes):
            pieces.append(RowGroups(found, schema, range(first_group, group), range(first_row, first_row + rows)))
            first_group, first_row, rows = group, first_row + rows, 0
    unopened.check_unchanged()
    return pieces


class ArrowFile(_TypedFile):
    def __init__(self, found: Found) -> None:
        super().__init__(found)
        with naming(self.name), pa.OSFile(self.path) as file:
            self.schema = self._open(file, None)[0]

    def _open(self, file: Any, fields: list[int] | None) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        is_stream = file.read(6) != b"ARROW1"
        file.seek(0)
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        reader = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file, options=options)
        return reader.schema, reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))

    def chunks(self, request: Request, places: Mapping[str, int]) -> Iterator[Load]:
        names = {name: self.schema.field(at).name for name, at in places.items()}
        with naming(self.name), pa.OSFile(self.path) as file:
            yield from _as_chunks(self._open(file, sorted(set(places.values())))[1], names, 0, request)

    def rough_rows(self, request: Request) -> float:
        return os.path.getsize(self.path) / (2 * len(self.schema))


class Frame(Piece):
    """A table in memory. A lazy one is worked out once, since its rows may come in another order the next time."""

    def __init__(self, frame: Any, name: str = "the dataframe") -> None:
        self.name, self._table = name, as_table(frame)
        self._arrow: Any = None
        if self._table is None:
            raise TypeError(f"cannot read orders from {type(frame).__name__}: pass a path, a glob or a dataframe")
        self._header, self._indexes = column_names(self._table), indexes_of(self._table)

    def header(self, request: Request) -> list[str]:
        return self._header

    def indexes(self) -> Collection[str]:
        return self._indexes

    def chunks(self, request: Request, places: Mapping[str, int]) -> Iterator[Load]:
        if self._arrow is None:
            columns = columns_of(self._table, {self._header[at] for at in places.values()})
            marks = dict.fromkeys(request.number_columns, request.options.decimal)
            try:
                with naming(self.name):
                    arrays = {
                        name: as_arrow(name, columns[self._header[at]], marks.get(name)) for name, at in places.items()
                    }
                    table = pa.table(arrays)
            except BadValue as fault:
                raise fault.at(f"{self.name}, row {fault.row}") from None
            is_scattered = any(column.num_chunks > 1 + table.num_rows // 4096 for column in table.columns)
            self._table, self._arrow = None, table.combine_chunks() if is_scattered else table
        # Each chunk looks up all its levels, so a long frame with categories gets longer chunks.
        scale = max(1, min(self._arrow.num_rows // (8 * _chunk_rows(request)), 8)) if request.categorical else 1
        return _as_chunks(self._arrow.to_batches(), {name: name for name in places}, 0, request, scale)

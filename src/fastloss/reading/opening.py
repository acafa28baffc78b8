"""A source with its request, loaded whole or opened as a stream."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..data.batch import BadValue, Batch
from ..data.dataset import Dataset
from ..data.packing import pack
from ..data.schema import INTERCEPT, Schema, check_level_counts
from ..data.stream import Stream
from ..engine.block import Floats
from ..engine.parts import Abandoned, DaskParts, LocalParts
from .categories import Census, Vocabulary, category_of, in_order
from .decoding import Decoded, Levels, Reading
from .header import fold, label, positions
from .request import Options, Request
from .sources import pieces_of
from .typed import Frame


class Source:
    def __init__(self, source: Any, request: Request) -> None:
        dask = sys.modules.get("dask.dataframe")
        self._dask_frame: Any = source if dask and isinstance(source, dask.DataFrame) else None
        self.pieces = pieces_of(source if self._dask_frame is None else dict.fromkeys(source.columns))
        self.request = request.resolved(self.pieces[0].header(request))
        self._vocabularies = {name: Vocabulary(name, fixed) for name, fixed in self.request.categorical.items()}
        self._schema({})  # refuses bad names and too many levels before any row is read

    def rough_bytes(self) -> float:
        """About how much memory `load` would take."""
        row_bytes = 8 * len(self.request.columns) - 4 * len(self.request.categorical)
        return 2 * row_bytes * sum(piece.rough_rows(self.request) for piece in self.pieces)

    def load(self, threads: int | None) -> Dataset:
        if self._dask_frame is not None:
            return Source(self._partitions().compute(), self.request).load(threads)
        readings = [Reading(piece, self.request, self._vocabularies) for piece in self.pieces]
        parts, levels = LocalParts(readings).reduce(_decode_part, partial(_join, self.request), threads)
        schema = self._schema(levels)
        batches: list[Batch] = []
        starts, rows = [], 0
        for reading, part in zip(readings, parts, strict=True):
            starts.append(rows)
            for decoded in part:
                with reading.placing(rows - starts[-1]):
                    batches.append(decoded.batch(schema))
                rows += len(decoded.tail[0])
            part.clear()
        try:
            packed = pack(schema, batches, self.request.missing, threads)
        except BadValue as fault:
            at = max(at for at, start in enumerate(starts) if start <= fault.row)
            raise fault.at(readings[at].locate(fault.row - starts[at])) from None
        packed.tally.require_rows(self.pieces[0].name if len(self.pieces) == 1 else None)
        return Dataset.from_packed(schema, packed)

    def stream(self, threads: int | None, client: Any = None) -> Stream:
        unknown = None in self.request.categorical.values()
        found = (
            self._parts(None, client).reduce(_find_levels, partial(_all_levels, self.request), threads)
            if unknown
            else {}
        )
        schema = self._schema(found)
        return Stream(schema, self._parts(schema, client), self.request.missing)

    def describe(self, rows: Sequence[int], column: str | None) -> list[str]:
        """For rows of the input: the value in `column`, or else the line, with the file if there are several."""
        several = len({piece.name for piece in self.pieces}) > 1 and column is None
        found: dict[int, str] = {}
        first = 0
        for piece in self.pieces:
            if waiting := [row - first for row in rows if row not in found]:
                labels, count = Reading(piece, replace(self.request, label=column), {}).describe(waiting)
                found |= {first + row: f"{piece.name}, {text}" if several else text for row, text in labels.items()}
                first += count
        return [found[row] for row in rows]

    def _parts(self, schema: Schema | None, client: Any) -> LocalParts | DaskParts:
        if self._dask_frame is None:
            readings = [Reading(piece, self.request, self._vocabularies, schema) for piece in self.pieces]
            return LocalParts(readings) if client is None else DaskParts(readings, client)
        from dask import delayed

        settings = delayed((self.request, self._vocabularies, schema), traverse=False)
        read = delayed(_read_partition)
        return DaskParts([read(each, at, settings) for at, each in enumerate(self._partitions().to_delayed())], client)

    def _partitions(self) -> Any:
        """The Dask dataframe's wanted columns."""
        places = positions(self.request.columns, self.pieces[0].header(self.request), "the dataframe")
        return self._dask_frame[[self._dask_frame.columns[at] for at in sorted(set(places.values()))]]

    def _schema(self, found: Levels) -> Schema:
        request = self.request
        categories = {
            name: category_of(fixed or in_order(name, found.get(name, ())), request.intercept)
            for name, fixed in request.categorical.items()
        }
        return Schema(request.features or (), request.intercept, str(request.target), request.sample_weight, categories)


def read_numbers(path: str, options: Options) -> dict[str, Floats]:
    """Every column of a table of numbers, such as candidate weights."""
    pieces = pieces_of(path)
    request = Request(INTERCEPT, (), {}, None, False, "raise", options)
    names = [label(name) for name in pieces[0].header(request) if name.strip()]
    if not names:
        raise ValueError(f"{path} has no columns")
    request = replace(request, target=names[0], features=tuple(names))
    chunks = [decoded.numbers for piece in pieces for decoded in Reading(piece, request, {}).decoded(1)]
    columns = {name: np.concatenate([np.empty(0), *(chunk[name] for chunk in chunks)]) for name in names}
    return {INTERCEPT if fold(name) == INTERCEPT else name: column for name, column in columns.items()}


def _read_partition(frame: Any, index: int, settings: tuple[Request, dict[str, Vocabulary], Schema | None]) -> Reading:
    return Reading(Frame(frame, f"partition {index}"), *settings)


def _read_levels(reading: Reading, threads: int, stop: threading.Event, keep: Callable[[Decoded], object]) -> Levels:
    censuses = {name: Census() for name in reading.request.categorical}
    levels = {name: census.levels for name, census in censuses.items()}
    for decoded in reading.decoded(threads):
        if stop.is_set():
            raise Abandoned
        keep(decoded)
        for name, census in censuses.items():
            census.add(decoded.labels[name])
        _check_counts(reading.request, levels)
    return levels


def _all_levels(request: Request, a: Levels, b: Levels) -> Levels:
    return _check_counts(request, {name: a[name] | b[name] for name in a})


def _check_counts(request: Request, levels: Levels) -> Levels:
    numbers = len(request.features or ()) - len(levels)
    check_level_counts({name: len(each) for name, each in levels.items()}, numbers, request.intercept)
    return levels


def _find_levels(reading: Reading, index: int, threads: int, stop: threading.Event) -> Levels:
    return _read_levels(reading, threads, stop, lambda decoded: None)


_Loaded = tuple[list[list[Decoded]], Levels]


def _decode_part(reading: Reading, index: int, threads: int, stop: threading.Event) -> _Loaded:
    part: list[Decoded] = []
    return [part], _read_levels(reading, threads, stop, part.append)


def _join(request: Request, a: _Loaded, b: _Loaded) -> _Loaded:
    return a[0] + b[0], _all_levels(request, a[1], b[1])

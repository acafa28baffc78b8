"""A source with its request, loaded whole or opened as a stream."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..data.batch import Batch
from ..data.dataset import Dataset
from ..data.packing import pack
from ..data.schema import INTERCEPT, Schema, check_level_counts
from ..data.stream import Stream
from ..engine.block import Floats
from ..engine.parts import Abandoned, DaskParts, LocalParts
from ..errors import Advice, BadValue, InputError
from .categories import Census, Vocabulary, category_of, in_order
from .holding import Holder
from .names import fold, label, positions
from .part import Reading, header_of
from .piece import File, Piece
from .request import Between, Options, Request
from .sources import pieces_of
from .typed import Frame

Levels = dict[str, set[str]]


class Source:
    def __init__(self, source: Any, request: Request) -> None:
        dask = sys.modules.get("dask.dataframe")
        self._dask_frame: Any = source if dask and isinstance(source, dask.DataFrame) else None
        self.pieces = pieces_of(source if self._dask_frame is None else dict.fromkeys(source.columns), request)
        self.request = _resolved(request, self.pieces[0])
        missing = request.options.missing
        self._vocabularies = {
            name: Vocabulary(name, fixed, missing) for name, fixed in self.request.categorical.items()
        }
        self._schema({})  # refuses bad names and too many levels before any row is read
        if isinstance(request.target, Between) and request.options.date_format is None:
            self.request = replace(self.request, options=replace(request.options, date_format=self._date_format()))

    def _date_format(self) -> str | None:
        from ..convert.timestamps import find_date_format

        pieces: Iterable[Piece] = self.pieces
        if self._dask_frame is not None:
            pieces = (Frame(each.compute()) for each in self._partitions().partitions)
        chunks = (load() for piece in pieces for load in Reading(piece, self.request, {}).chunks())
        return find_date_format({name: chunk.columns[name] for name in self.request.targets} for chunk in chunks)

    def rough_bytes(self) -> float:
        """About how much memory `load` would take."""
        row_bytes = 8 * len(self.request.columns) - 4 * len(self.request.categorical)
        return 2 * row_bytes * sum(piece.rough_rows(self.request) for piece in self.pieces)

    def load(self, threads: int | None) -> Dataset:
        if self._dask_frame is not None:
            return Source(self._partitions().compute(), self.request).load(threads)
        readings = [Reading(piece, self.request, self._vocabularies) for piece in self.pieces]
        parts, levels = LocalParts(readings).reduce(
            partial(_load_part, Holder()), partial(_join, self.request), threads
        )
        schema = self._schema(levels)
        batches: list[Batch] = []
        starts, rows = [], 0
        for reading, part in zip(readings, parts, strict=True):
            starts.append(rows)
            for batch in part:
                batches.append(reading.coded(batch, schema, rows - starts[-1]))
                rows += len(batch[0])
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


def _resolved(request: Request, first: Piece) -> Request:
    header, own = header_of(first, request), first.header(request)
    unlisted = [*first.indexes(), *(key for key in first.found.implied if key not in own)]
    resolved = request.resolved(header, unlisted)
    for name in set(resolved.columns) - set(request.columns):
        if not set(first.doubtful).isdisjoint(name):
            raise InputError(
                f"{first.name} has a column {name!r}, which may be garbled", Advice(": set {}", "encoding")
            )
    return resolved


def read_numbers(path: str, options: Options) -> dict[str, Floats]:
    """Every column of a table of numbers, such as candidate weights."""
    request = Request(INTERCEPT, None, {}, None, False, "raise", replace(options, totals="keep"))
    pieces = pieces_of(path, request)
    names = [label(name) for name in pieces[0].header(request) if name.strip() and name not in pieces[0].indexes()]
    if not names:
        raise ValueError(f"{path} has no columns")
    request = replace(request, target=names[0], features=tuple(names))
    batches = [batch for piece in pieces for batch in Reading(piece, request, {}).uncoded(1)]
    columns = {name: np.concatenate([np.empty(0), *(each[at] for each in batches)]) for at, name in enumerate(names)}
    return {INTERCEPT if fold(name) == INTERCEPT else name: column for name, column in columns.items()}


def _read_partition(frame: Any, index: int, settings: tuple[Request, dict[str, Vocabulary], Schema | None]) -> Reading:
    return Reading(Frame(frame, f"partition {index}"), *settings)


def _read_levels(reading: Reading, threads: int, stop: threading.Event, keep: Callable[[Any], object]) -> Levels:
    censuses = {name: Census() for name in reading.request.categorical}
    levels = {name: census.levels for name, census in censuses.items()}
    for batch in reading.uncoded(threads):
        if stop.is_set():
            raise Abandoned
        keep(batch)
        for census, labels in zip(censuses.values(), batch[len(batch) - len(censuses) :], strict=True):
            census.add(labels)
        _check_counts(reading.request, levels)
    return levels


def _all_levels(request: Request, a: Levels, b: Levels) -> Levels:
    return _check_counts(request, {name: a[name] | b[name] for name in a})


def _check_counts(request: Request, levels: Levels) -> Levels:
    numbers = len(request.features or ()) - len(levels)
    check_level_counts({name: len(each) for name, each in levels.items()}, numbers, request.intercept)
    return levels


def _find_levels(reading: Reading, index: int, threads: int, stop: threading.Event) -> Levels:
    return _read_levels(reading, threads, stop, lambda batch: None)


_Loaded = tuple[list[list[list[Any]]], Levels]


def _load_part(holder: Holder, reading: Reading, index: int, threads: int, stop: threading.Event) -> _Loaded:
    part: list[list[Any]] = []
    hold = holder.held if isinstance(reading.piece, File) else list  # a frame's columns are its own
    return [part], _read_levels(reading, threads, stop, lambda batch: part.append(hold(batch)))


def _join(request: Request, a: _Loaded, b: _Loaded) -> _Loaded:
    return a[0] + b[0], _all_levels(request, a[1], b[1])

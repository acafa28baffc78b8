"""A source with its plan: loaded whole, opened as a stream, or read once from start to end."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..convert.labels import fold, label
from ..data.dataset import Dataset
from ..data.packing import pack
from ..data.schema import INTERCEPT, Schema
from ..data.stream import Stream
from ..engine.block import Floats
from ..engine.parts import DaskParts, LocalParts
from ..errors import Advice, BadValue, InputError
from .arguments import Arguments, make_arguments
from .census import take_census
from .chunks import chunks_of, header_of
from .conversion import Converter
from .describing import describe
from .names import positions
from .part import Reading
from .piece import Chunk, Load, Piece
from .plan import Plan
from .planning import make_plan
from .request import Options, Request
from .sources import pieces_of
from .typed import Frame


class Source:
    def __init__(self, source: Any, arguments: Arguments) -> None:
        dask, request = sys.modules.get("dask.dataframe"), arguments.request()
        self._dask_frame: Any = source if dask and isinstance(source, dask.DataFrame) else None
        self._arguments = arguments
        self._sizes: list[int] | None = None
        self.pieces = pieces_of(source if self._dask_frame is None else dict.fromkeys(source.columns), request)
        self.converter = Converter(_plan(arguments, request, self.pieces[0]))
        self.converter.schema()  # refuses bad names and too many levels before any row is read
        if self.plan.options.date_format is None and not self.pieces[0].has_timestamps(self.plan.time_columns):
            from ..convert.timestamps import find_date_format

            found = find_date_format(
                {name: each.columns[name] for name in self.plan.time_columns} for _, each in self._chunks()
            )
            self.converter.plan = replace(self.plan, options=replace(self.plan.options, date_format=found))

    @property
    def plan(self) -> Plan:
        return self.converter.plan

    def rough_bytes(self) -> float:
        """About how much memory `load` would take."""
        plan, categories = self.plan, len(self.plan.categories)
        row_bytes = 8 * (len(plan.features) + 1 + bool(plan.sample_weight)) + 4 * (len(plan.groups) - categories)
        row_bytes += 8 * (categories * any(term.numbers for term in plan.categories.values()) + bool(plan.where))
        return 2 * row_bytes * sum(piece.rough_rows(plan.request) for piece in self.pieces)

    def load(self, threads: int | None) -> Dataset:
        if self._dask_frame is not None:
            return Source(self._partitions().compute(), self._arguments).load(threads)
        readings = self._readings(None)
        try:
            levels, parts = take_census(LocalParts(readings), self.plan, threads, keeps_rows=True)
        except InputError as error:
            if error.advice and error.advice.option == "missing":
                self._check_target()
            raise
        schema = self.converter.schema(levels)
        starts = [0, *itertools.accumulate(sum(batch.counts.input_rows for batch in part) for part in parts)]
        batches = [self.converter.coded(batch, schema) for part in parts for batch in part]
        for part in parts:
            part.clear()
        try:
            packed = pack(schema, batches, self.plan.missing, threads)
        except BadValue as fault:
            self._check_target()
            at = max(at for at, start in enumerate(starts) if start <= fault.row)
            raise fault.at(readings[at].locate(fault.row - starts[at])) from None
        if not packed.tally.counts.kept:
            self._check_target()
        packed.tally.require_rows(self.pieces[0].name if len(self.pieces) == 1 else None)
        return Dataset.from_packed(schema, packed)

    def stream(self, threads: int | None, client: Any = None) -> Stream:
        self._check_target()
        schema = self.find_schema(threads, client)
        return Stream(schema, self._parts(schema, client), self.plan.missing)

    def find_schema(self, threads: int | None, client: Any = None) -> Schema:
        """It takes a pass, unless all the levels are known."""
        self._note_forms()
        if not self.plan.groups and all(each.known for each in self.converter.categories.values()):
            return self.converter.schema()
        return self.converter.schema(take_census(self._parts(None, client), self.plan, threads).levels)

    def describe(self, rows: Sequence[int], columns: Sequence[str]) -> list[tuple[str, ...]]:
        """For rows of the input: the values in `columns`, or else the line, with the file if there are several."""
        return describe(self.pieces, self.plan.request, rows, columns)

    def _note_forms(self) -> None:
        """From the first rows, since there may be no pass, or one on workers that keep what they note."""
        for piece, chunk in self._first_chunk:
            with suppress(BadValue):  # it is named when the rows are read
                self.converter.uncoded(self.converter.values(chunk, piece.doubtful))

    def _check_target(self) -> None:
        """Name a target that is blank throughout. As a rule, the first chunk shows that it is not."""
        rows = 0
        for piece, chunk in self._chunks():
            try:
                if not np.isnan(self.converter.values(chunk, piece.doubtful).numbers(str(self.plan.target))).all():
                    return
            except BadValue:  # it is named when the rows are read, unless `where` leaves it out
                return
            rows += chunk.rows
        if rows:
            raise ValueError(
                f"the target {str(self.plan.target)!r} is blank in every row, so each has a missing value. "
                "For orders that have no outcome yet, use predict"
            )

    def local_pieces(self) -> Iterable[Piece]:
        if self._dask_frame is None:
            return self.pieces
        return (Frame(each.compute(), f"partition {at}") for at, each in enumerate(self._partitions().to_delayed()))

    def _chunks(self) -> Iterator[tuple[Piece, Chunk]]:
        """For questions that the first chunk settles, as a rule."""
        yield from self._first_chunk
        yield from ((piece, load()) for piece, load in itertools.islice(self._loads(), 1, None))

    @cached_property
    def _first_chunk(self) -> list[tuple[Piece, Chunk]]:
        return [(piece, load()) for piece, load in itertools.islice(self._loads(), 1)]

    def _loads(self) -> Iterator[tuple[Piece, Load]]:
        return ((piece, load) for piece in self.local_pieces() for load in Reading(piece, self.converter).chunks())

    def _first_rows(self, sizes: Iterable[int]) -> Iterable[int]:
        """Of each piece or partition. Their `sizes` take a pass, so all are 0 unless the plan uses them."""
        if self.plan.uses_row and self._sizes is None:
            self._sizes = list(sizes)
        return itertools.repeat(0) if self._sizes is None else itertools.accumulate(self._sizes, initial=0)

    def _readings(self, schema: Schema | None) -> list[Reading]:
        sizes = (sum(load().rows for load in chunks_of(piece, self.plan.request)) for piece in self.pieces[:-1])
        pairs = zip(self.pieces, self._first_rows(sizes), strict=False)
        return [Reading(piece, self.converter, schema, first) for piece, first in pairs]

    def _parts(self, schema: Schema | None, client: Any) -> LocalParts | DaskParts:
        if self._dask_frame is None:
            return LocalParts(self._readings(schema)) if client is None else DaskParts(self._readings(schema), client)
        from dask import delayed

        settings, read = delayed((self.converter, schema), traverse=False), delayed(_read_partition)
        frames = self._partitions().to_delayed()
        sizes = (delayed(len)(each).compute(scheduler=client) for each in frames)
        partitions = zip(frames, self._first_rows(sizes), strict=False)
        return DaskParts([read(each, at, first, settings) for at, (each, first) in enumerate(partitions)], client)

    def _partitions(self) -> Any:
        """The Dask dataframe's wanted columns."""
        request = self.plan.request
        places = positions(request.columns, self.pieces[0].header(request), "the dataframe")
        return self._dask_frame[[self._dask_frame.columns[at] for at in sorted(set(places.values()) or {0})]]


def _plan(arguments: Arguments, request: Request, first: Piece) -> Plan:
    header, own = header_of(first, request), first.header(request)
    plan = make_plan(arguments, header, [*first.indexes(), *(key for key in first.found.implied if key not in own)])
    if request.has_patterns:
        for name in (plan.features.keys() & map(label, header)) - set(request.columns):
            if not set(first.doubtful).isdisjoint(name):
                raise InputError(
                    f"{first.name} has a column {name!r}, which may be garbled", Advice(": set {}", "encoding")
                )
    return plan


def read_numbers(path: str, options: Options) -> dict[str, Floats]:
    """Every column of a table of numbers, such as candidate weights."""
    request = Request(replace(options, totals="keep"), (INTERCEPT,), (INTERCEPT,), has_patterns=True)
    pieces = pieces_of(path, request)
    names = [label(name) for name in pieces[0].header(request) if name.strip() and name not in pieces[0].indexes()]
    if not names:
        raise ValueError(f"{path} has no columns")
    converter = Converter(make_plan(replace(make_arguments(None, names), options=request.options), names, ()))
    batches = [batch.numbers for piece in pieces for _, batch in Reading(piece, converter).uncoded(1)]
    columns = {name: np.concatenate([np.empty(0), *(each[at][:] for each in batches)]) for at, name in enumerate(names)}
    return {INTERCEPT if fold(name) == INTERCEPT else name: column for name, column in columns.items()}


def _read_partition(frame: Any, index: int, first_row: int, settings: tuple[Converter, Schema | None]) -> Reading:
    return Reading(Frame(frame, f"partition {index}"), *settings, first_row)

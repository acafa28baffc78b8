"""A piece read for one request. Rows take two forms on their way: a `Chunk` of Arrow columns, and then a `Batch`."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from ..convert.arrow import plain
from ..convert.numbers import to_numbers
from ..convert.text import ungrouped
from ..data.batch import Batch
from ..data.schema import Schema
from ..engine.threads import map_ahead
from ..errors import Advice, BadValue, InputError, missing_value
from .categories import Vocabulary, check_legible
from .names import fold, label, positions
from .piece import Chunk, Load, Piece, naming
from .request import Between, Request
from .totals import MOST_COLUMNS, Rows, TotalsFinder


def header_of(piece: Piece, request: Request) -> list[str]:
    """Its own columns, and then those that only its folders name."""
    own = piece.header(request)
    folded = set(map(fold, own)) if piece.found.partitions else ()
    return own + [key for key in piece.found.partitions if fold(key) not in folded]


@dataclass(frozen=True)
class Reading:
    """The `Part` that a stream reads. `schema` is None until the levels are known."""

    piece: Piece
    request: Request
    vocabularies: Mapping[str, Vocabulary]  # for each category
    schema: Schema | None = None

    def uncoded(self, threads: int) -> Generator[list[Any], None, None]:
        """Batches that end in each category's `Labels`, in the order of `vocabularies`, instead of its codes."""
        finder, looks_for_totals = TotalsFinder(), self.request.options.totals is None and self.piece.totals is None
        convert = partial(self._converted, self._summed if looks_for_totals else [])
        with self._watching(), closing(map_ahead(convert, self.chunks(), threads)) as results:
            for number, (batch, rows) in enumerate(results):
                finder.add(number, rows)
                yield batch
            if line := finder.finish()[1]:
                problem = f"{self.piece.name}, {line} is a row of totals, not an order: it adds up the rows beside it"
                raise InputError(problem, Advice(". Set {} to 'drop', or to 'keep' if that is chance", "totals"))
        self.piece.totals = self.piece.totals or {}

    def coded(self, batch: list[Any], schema: Schema, first_row: int) -> Batch:
        count = len(batch) - len(self.vocabularies)
        labels = dict(zip(self.vocabularies, batch[count:], strict=True))
        try:
            codes = [
                self.vocabularies[name].codes(labels[name], schema.categories[name], slots)
                for name, slots in schema.level_slots.items()
            ]
        except BadValue as fault:
            raise fault.at(self.locate(first_row + fault.row)) from None
        return batch[:count] + codes

    def batches(self, threads: int) -> Generator[Batch, None, None]:
        assert self.schema is not None
        seen = 0
        with closing(self.uncoded(threads)) as batches:
            for batch in batches:
                yield self.coded(batch, self.schema, seen)
                seen += len(batch[0])

    def locate(self, row: int) -> str:
        return f"{self.piece.name}, {self.describe([row])[0][row]}"

    def describe(self, rows: Sequence[int]) -> tuple[dict[int, str], int]:
        """For each of `rows` that the piece has: the value in the request's `label` column, or else its line.

        Also how many rows were read, which is all unless every one was found.
        """
        found: dict[int, str] = {}
        waiting, seen, name = sorted(rows, reverse=True), 0, self.request.label
        with self._watching():
            for load in self.chunks():
                chunk = load()
                while waiting and (row := waiting[-1] - seen) < chunk.rows:
                    with self._placing(chunk):
                        value = plain(name, chunk.columns[name][row : row + 1])[0].as_py() if name else chunk.line(row)
                        found[waiting.pop()] = text = "" if value is None else label(value)
                        check_legible(name or "", row, text, self.piece.doubtful)
                seen += chunk.rows
                if not waiting:
                    break
        return found, seen

    def chunks(self) -> Iterator[Load]:
        """Without the rows of totals, if those are to be dropped."""
        if self.request.options.totals == "drop" and self.piece.totals is None:
            finder = TotalsFinder()
            for number, load in enumerate(self._all_chunks()):
                if not (chunk := load()).cells:
                    break
                with self._placing(chunk):
                    columns = [self._numbers(chunk, name, lenient=True) for name in self._summed]
                finder.add(number, _rows(chunk, columns))
            self.piece.totals = finder.finish()[0]
        for number, load in enumerate(self._all_chunks()):
            totals = (self.piece.totals or {}).get(number)
            yield partial(_without, load, totals) if totals else load

    def _all_chunks(self) -> Iterator[Load]:
        piece, request = self.piece, self.request
        header, count = header_of(piece, request), len(piece.header(request))
        try:
            places = positions(request.columns, header, piece.name)
        except ValueError as error:
            raise InputError(str(error), piece.advice(request)) from None
        constants: dict[str, Any] = {}
        for name in [name for name, at in places.items() if at >= count]:
            value = piece.found.partitions[header[places.pop(name)]]
            # A folder's name has a decimal point, whatever mark its files have.
            is_number = name not in request.text_columns and re.match(ungrouped("."), value or "")
            constants[name] = float(value) if value and is_number else value
        for load in piece.chunks(request, places or {"": 0}):
            yield partial(_with_constants, load, constants) if constants else load

    @property
    def _summed(self) -> list[str]:
        """The columns in which to look for totals."""
        names = dict.fromkeys([*self.request.targets, *self.request.number_columns])
        partitions = set(map(fold, self.piece.found.partitions))
        return [n for n in names if n not in self.request.text_columns and fold(n) not in partitions][:MOST_COLUMNS]

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """If the file changes, that is the cause to report, whatever else goes wrong."""
        self.piece.check_unchanged()
        try:
            yield
        except ValueError:
            self.piece.check_unchanged()
            raise
        self.piece.check_unchanged()

    @contextmanager
    def _placing(self, chunk: Chunk) -> Iterator[None]:
        try:
            with naming(self.piece.name, OverflowError):
                yield
        except BadValue as fault:
            raise fault.at(self.piece.name + (f", {chunk.line(fault.row)}" if chunk.rows else "")) from None

    def _numbers(self, chunk: Chunk, name: str, lenient: bool = False) -> Any:
        return to_numbers(name, chunk.columns[name], chunk.decimal, self.request.options.missing, lenient)

    def _converted(self, summed: list[str], load: Load) -> tuple[list[Any], Rows | None]:
        request, options, chunk = self.request, self.request.options, load()
        features = [name for name in request.features or () if name not in self.vocabularies]
        names = [*features, str(request.target), *filter(None, [request.sample_weight])]
        with self._placing(chunk):
            numbers = {}
            if isinstance(request.target, Between):
                from ..convert.timestamps import minutes_between

                ends = {name: chunk.columns[name] for name in request.targets}
                numbers[str(request.target)] = minutes_between(
                    ends, options.timezone, options.date_format, options.missing
                )
            numbers |= {name: self._numbers(chunk, name) for name in names if name not in numbers}
            labels = [each.labels(chunk.columns[name], self.piece.doubtful) for name, each in self.vocabularies.items()]
            gaps = {each.vocabulary.name: each.absent() for each in labels if (each.used < 0).any()}
            for name, absent in gaps.items() if request.missing == "raise" else ():
                raise missing_value(name, int(absent.argmax()))
        batch = [numbers[name] for name in names]
        if labels and request.missing == "drop":
            # A row without a level is dropped by way of its target, and a dropped row brings no level.
            absent = reduce(np.logical_or, [*gaps.values(), *map(np.isnan, batch)])
            if absent.any():
                batch[len(features)] = np.where(absent, np.nan, batch[len(features)])
                labels = [each.without(absent) for each in labels]
        return batch + labels, _rows(chunk, [numbers[name] for name in summed])


def _rows(chunk: Chunk, columns: list[Any]) -> Rows | None:
    return Rows(chunk, columns) if chunk.cells and chunk.rows and columns else None


def _with_constants(load: Load, constants: Mapping[str, Any]) -> Chunk:
    chunk = load()
    return chunk._replace(
        columns={**chunk.columns, **{name: pa.repeat(v, chunk.rows) for name, v in constants.items()}}
    )


def _without(load: Load, rows: list[int]) -> Chunk:
    chunk = load()
    kept = np.delete(np.arange(chunk.rows), rows)
    columns = {name: column.take(kept) for name, column in chunk.columns.items()}
    return Chunk(columns, len(kept), lambda row: chunk.line(int(kept[row])), chunk.decimal)

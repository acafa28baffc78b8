"""A piece read for one plan. Rows take two forms on their way: a `Chunk` of Arrow columns, and then a `Batch`."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from ..convert.arrow import with_nulls
from ..data.batch import Batch
from ..data.schema import Schema
from ..data.terms import ROW
from ..engine.threads import map_ahead
from ..errors import BadValue
from .chunks import chunks_of, finder_for, placing, summable, watching
from .conversion import Converter
from .describing import describe
from .piece import Chunk, Load, Piece
from .totals import Rows

T = TypeVar("T")


@dataclass(frozen=True)
class Reading:
    """The `Part` that a stream reads. `schema` is None until the levels are known."""

    piece: Piece
    converter: Converter
    schema: Schema | None = None
    first_row: int = 0  # in the whole input; counted only if the plan uses it

    def uncoded(self, threads: int) -> Generator[tuple[Chunk, Batch], None, None]:
        """Each chunk, with what `Converter.uncoded` makes of it."""
        finder, piece = finder_for(self.piece, self.converter.plan.request), self.piece
        convert = partial(self._converted, self.converter.plan.options.totals is None and piece.totals is None)
        with watching(piece), closing(_map_if_many(convert, self.chunks(), threads)) as results:
            for number, (chunk, batch, rows) in enumerate(results):
                finder.add(number, rows)
                if isinstance(batch, BadValue):
                    finder.refuse_any(up_to=(number, batch.row))  # a total's blank or label is a bad value too
                    with placing(piece, chunk):
                        raise batch
                yield chunk, batch
            finder.refuse_any()
        piece.totals = piece.totals or {}

    def batches(self, threads: int) -> Generator[Batch, None, None]:
        assert self.schema is not None
        with closing(self.uncoded(threads)) as batches:
            for _, batch in batches:
                yield self.converter.coded(batch, self.schema)

    def locate(self, row: int) -> str:
        return f"{self.piece.name}, {describe([self.piece], self.converter.plan.request, [row])[0][0]}"

    def chunks(self) -> Iterator[Load]:
        first = self.first_row
        for load in chunks_of(self.piece, self.converter.plan.request):
            if self.converter.plan.uses_row:  # a chunk's rows are counted only as it is loaded
                chunk = load()
                rows = with_nulls(np.arange(first, first := first + chunk.rows))
                load = partial(chunk._replace, columns={**chunk.columns, ROW: rows})
            yield load

    def _converted(self, looks_for_totals: bool, load: Load) -> tuple[Chunk, Batch | BadValue, Rows | None]:
        with placing(self.piece, chunk := load()):
            values, rows = self.converter.values(chunk, self.piece.doubtful), None
            try:
                batch: Batch | BadValue = self.converter.uncoded(values)
            except BadValue as fault:
                batch = fault
            if looks_for_totals:
                with suppress(BadValue) if isinstance(batch, BadValue) else nullcontext():
                    rows = summable(self.piece, self.converter.plan.request, chunk, values.converted)
            return chunk, batch, rows


def _map_if_many(function: Callable[[Load], T], loads: Iterator[Load], threads: int) -> Generator[T, None, None]:
    """A lone chunk is not worth starting a thread."""
    ahead = list(islice(loads, 2)) if threads > 1 else []
    yield from map_ahead(function, chain(ahead, loads), threads if len(ahead) > 1 else 1)

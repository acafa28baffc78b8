"""A piece read for one plan. Rows take two forms on their way: a `Chunk` of Arrow columns, and then a `Batch`."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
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
from ..errors import InputError
from .chunks import chunks_of, describe, finder_for, placing, summable, watching
from .conversion import Converter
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
        piece, request = self.piece, self.converter.plan.request
        finder, looks_for_totals = finder_for(piece, request), request.options.totals is None and piece.totals is None
        results, done = _map_if_many(partial(self._converted, looks_for_totals), self.chunks(), threads), 0
        with watching(piece), closing(results):
            try:
                for chunk, batch, rows in results:
                    finder.add(done, rows)
                    done += 1
                    yield chunk, batch
            except InputError:
                if looks_for_totals:  # a total's blank or label is a bad value too, but not the one to report
                    finder.add_unconverted(done)
                    finder.refuse_any()
                raise
            finder.refuse_any()
        piece.totals = piece.totals or {}

    def batches(self, threads: int) -> Generator[Batch, None, None]:
        assert self.schema is not None
        with closing(self.uncoded(threads)) as batches:
            for _, batch in batches:
                yield self.converter.coded(batch, self.schema)

    def locate(self, row: int) -> str:
        return f"{self.piece.name}, {describe(self.piece, self.converter.plan.request, [row])[0][row][0]}"

    def chunks(self) -> Iterator[Load]:
        first = self.first_row
        for load in chunks_of(self.piece, self.converter.plan.request):
            if self.converter.plan.uses_row:  # a chunk's rows are counted only as it is loaded
                chunk = load()
                rows = with_nulls(np.arange(first, first := first + chunk.rows))
                load = partial(chunk._replace, columns={**chunk.columns, ROW: rows})
            yield load

    def _converted(self, looks_for_totals: bool, load: Load) -> tuple[Chunk, Batch, Rows | None]:
        with placing(self.piece, chunk := load()):
            values = self.converter.values(chunk, self.piece.doubtful)
            batch = self.converter.uncoded(values)
            request = self.converter.plan.request
            return chunk, batch, summable(self.piece, request, chunk, values.converted) if looks_for_totals else None


def _map_if_many(function: Callable[[Load], T], loads: Iterator[Load], threads: int) -> Generator[T, None, None]:
    """A lone chunk is not worth starting a thread."""
    ahead = list(islice(loads, 2)) if threads > 1 else []
    yield from map_ahead(function, chain(ahead, loads), threads if len(ahead) > 1 else 1)

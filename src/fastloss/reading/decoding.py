"""A piece read for one request: its chunks as numbers and levels, then as batches."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.batch import BadValue, Batch, missing_value
from ..data.schema import Schema
from ..engine.threads import map_ahead
from .categories import Labels, Vocabulary
from .header import label
from .numbers import to_numbers
from .piece import Chunk, Piece
from .request import Between, Request

Levels = dict[str, set[str]]


class Decoded(NamedTuple):
    numbers: dict[str, NDArray[Any]]
    labels: dict[str, Labels]
    tail: list[NDArray[Any]]  # the target, and the row weights if there are any

    def batch(self, schema: Schema) -> Batch:
        codes = (
            self.labels[name].vocabulary.codes(self.labels[name], schema.categories[name], slots)
            for name, slots in schema.level_slots.items()
        )
        return [*self.numbers.values(), *self.tail, *codes]


@dataclass(frozen=True)
class Reading:
    """The `Part` that a stream reads. `schema` is None until the levels are known."""

    piece: Piece
    request: Request
    vocabularies: Mapping[str, Vocabulary]  # for each category
    schema: Schema | None = None

    def decoded(self, threads: int) -> Generator[Decoded, None, None]:
        return map_ahead(self._decode, self.piece.chunks(self.request), threads)

    def batches(self, threads: int) -> Generator[Batch, None, None]:
        assert self.schema is not None
        seen = 0
        for decoded in self.decoded(threads):
            with self.placing(seen):
                batch = decoded.batch(self.schema)
            yield batch
            seen += len(decoded.tail[0])

    def locate(self, row: int) -> str:
        return f"{self.piece.name}, {self.describe([row])[0][row]}"

    def describe(self, rows: Sequence[int]) -> tuple[dict[int, str], int]:
        """For each of `rows` that the piece has: the value in the request's `label` column, or else its line.

        Also how many rows were read, which is all unless every one was found.
        """
        found: dict[int, str] = {}
        waiting, seen = sorted(rows, reverse=True), 0
        for load in self.piece.chunks(self.request):
            chunk = load()
            while waiting and (row := waiting[-1] - seen) < chunk.rows:
                value = chunk.columns[self.request.label][row].as_py() if self.request.label else chunk.line(row)
                found[waiting.pop()] = "" if value is None else label(value)
            seen += chunk.rows
            if not waiting:
                break
        return found, seen

    @contextmanager
    def placing(self, first_row: int) -> Iterator[None]:
        """Name the file and line of a bad value whose row is counted from `first_row`."""
        try:
            yield
        except BadValue as fault:
            raise fault.at(self.locate(first_row + fault.row)) from None

    def _decode(self, load: Callable[[], Chunk]) -> Decoded:
        chunk = load()
        try:
            return _decode(chunk, self.request, self.vocabularies)
        except BadValue as fault:
            place = f", {chunk.line(fault.row)}" if chunk.rows else ""
            raise fault.at(self.piece.name + place) from None


def _decode(chunk: Chunk, request: Request, vocabularies: Mapping[str, Vocabulary]) -> Decoded:
    def numbers(name: str, may_be_duration: bool = False) -> NDArray[Any]:
        return to_numbers(name, chunk.columns[name], chunk.decimal, may_be_duration)

    features = {name: numbers(name) for name in request.features or () if name not in vocabularies}
    labels = {name: vocabulary.labels(chunk.columns[name]) for name, vocabulary in vocabularies.items()}
    if isinstance(request.target, Between):
        from .times import minutes_between

        tail = [minutes_between(request.target, chunk.columns, request.options.timezone)]
    else:
        tail = [numbers(request.target, may_be_duration=True)]
    tail += [] if request.sample_weight is None else [numbers(request.sample_weight)]

    gaps = {name: column.absent() for name, column in labels.items() if (column.used < 0).any()}
    if request.missing == "raise":
        for name, absent in gaps.items():
            raise missing_value(name, int(absent.argmax()))
    elif labels:
        # A row without a level is dropped by way of its target, and a dropped row brings no level.
        absent = reduce(np.logical_or, [*gaps.values(), *map(np.isnan, [*features.values(), *tail])])
        if absent.any():
            tail[0] = np.where(absent, np.nan, tail[0])
            labels = {name: column.without(absent) for name, column in labels.items()}
    return Decoded(features, labels, tail)

"""Predictions for a source that need not have a target, a chunk at a time."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing

import numpy as np

from ..data.batch import Counts
from ..data.candidates import check_magnitude
from ..data.dataset import by_row
from ..data.weights import Weights
from ..engine.block import Floats
from .opening import Source
from .piece import Chunk


def predictions(
    source: Source, weights: Weights, threads: int | None
) -> Generator[tuple[Chunk, Floats, Counts], None, None]:
    """Each chunk with an entry for each of its rows, which is NaN where the row was left out."""
    schema = source.find_schema(threads)
    values = weights.rebased(schema)
    one = schema.in_slots(np.array([[values[name] for name in schema.names]], np.float64))
    matrix = np.insert(one, -1, 0, axis=1)  # the target has no part in it
    with closing(source.packed_chunks(schema, threads)) as chunks:
        for chunk, packed in chunks:
            check_magnitude(one, packed.tally.bounds)
            yield chunk, by_row(packed, matrix, 1), packed.tally.counts

"""Predictions for a source that need not have a target, a chunk at a time."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing

import numpy as np
import pyarrow as pa

from ..convert.arrow import is_text, plain, to_numpy
from ..data.batch import Counts
from ..data.candidates import check_magnitude, values_in_order
from ..data.dataset import by_row
from ..data.packing import pack
from ..data.schema import Schema
from ..data.weights import Weights
from ..engine.block import Floats
from ..engine.threads import thread_count
from ..errors import check_legible
from .chunks import placing
from .opening import Source
from .part import Reading
from .piece import Chunk


def predictions(
    source: Source, schema: Schema, weights: Weights, threads: int | None
) -> Generator[tuple[dict[str, pa.Array], Floats, Counts], None, None]:
    """For each chunk: the plan's carried columns, and each row's prediction, which is NaN if it was left out."""
    plan, converter = source.plan, source.converter
    one = schema.in_slots(np.array([values_in_order(schema, weights)], np.float64))
    matrix, first_row = np.insert(one, -1, 0, axis=1), 0  # the target has no part in it
    for piece in source.local_pieces():
        reading = Reading(piece, converter, schema, first_row)
        with closing(reading.uncoded(thread_count(threads))) as batches:
            for chunk, batch in batches:
                with placing(piece, chunk):
                    packed = pack(schema, [converter.coded(batch, schema)], plan.missing, 1)
                    carried = {name: _carried(reading, chunk, name) for name in plan.carried}
                check_magnitude(one, packed.tally.bounds)
                first_row += chunk.rows
                yield carried, by_row(packed, matrix, 1), packed.tally.counts


def _carried(reading: Reading, chunk: Chunk, name: str) -> pa.Array:
    """As the source has it."""
    column = chunk.columns[name]
    if chunk.cells is None:
        return column
    column = plain(name, column)
    if is_text(column) and np.frombuffer(column.buffers()[2] or b"", np.uint8).max(initial=0) > 127:
        import pyarrow.compute as pc

        is_doubtful = to_numpy(pc.match_substring_regex(column, f"[{reading.piece.doubtful}]"), bool, False)
        for row in np.flatnonzero(is_doubtful)[:1].tolist():
            check_legible(name, column[row].as_py(), reading.piece.doubtful, row.__int__)
    return column

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from ...data.batch import Counts
from ...engine.block import Floats
from ...engine.threads import thread_count
from ...show.text import counted
from .. import parsing
from ..models import check_sides
from ..options import Shared, option
from ..output import Passed, Report, check_writable
from .common import Files, WeightsText

if TYPE_CHECKING:
    import pyarrow as pa

UNUSED_OPTIONS = ("target", "between", "sample_weight", "stream", "scheduler", "report")
_PREDICTED = "predicted"


def predict(
    shared: Shared,
    files: Files,
    weights: WeightsText,
    out: Annotated[str, option("Where to write: .csv or .parquet.", "FILE")],
    keep: Annotated[list[str] | None, option("Columns to copy, such as an id.", "A,B")] = None,
) -> Report:
    """Predict orders that need have no target yet.

    It writes a row for each row that it reads, in the same order: the --keep columns, and then "predicted". That is
    blank for a row that was left out.
    """
    from ...reading.predicting import predictions
    from ..writing import write_tables

    if not out.lower().endswith((".csv", ".parquet", ".pq")):
        raise ValueError(f"--out writes CSV or Parquet, so end the name in .csv or .parquet: {out}")
    check_writable([out], [weights])
    kept, one = list(dict.fromkeys(parsing.names(keep))), parsing.weights(weights)
    if _PREDICTED in map(str.lower, kept):
        raise ValueError(f"--keep cannot take a column called {_PREDICTED!r}, which is the name of the new one")
    shared.find(files, shared.arguments(None, [one], None, shared.categories, carried=kept), [out])
    schema, counts = shared.source.find_schema(shared.threads), Counts()
    check_sides(shared, [one], schema)

    def tables() -> Iterator["pa.Table"]:
        nonlocal counts
        with closing(predictions(shared.source, schema, one, shared.threads)) as chunks:
            for carried, values, own in chunks:
                counts = counts.plus(own)
                if len(values):
                    yield _table(carried, values)
        if not counts.input_rows:
            yield _table(dict.fromkeys(kept), np.empty(0))

    if write_tables(out, tables(), thread_count(shared.threads)):
        shared.notes.append(
            "kept text that starts like a formula has an apostrophe before it; Parquet keeps it as it is"
        )
    blank = counts.input_rows - counts.kept
    wrote = f"Wrote {counted(counts.input_rows, 'row')} to {out}" + f", {blank:,} of them blank" * bool(blank)
    return Report(Passed(schema, counts), [f"{wrote}."], {"rows": counts.input_rows, "out": out})


def _table(carried: dict[str, Any], values: Floats) -> "pa.Table":
    import pyarrow as pa

    from ...convert.arrow import with_nulls

    columns = [pa.nulls(0, pa.string()) if each is None else each for each in carried.values()]
    return pa.Table.from_arrays([*columns, with_nulls(values, ~np.isnan(values))], [*carried, _PREDICTED])

"""The columns of any table in memory: a dataframe, lazy or not, a mapping, or whatever offers an Arrow stream."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

# What pandas and Dask call an index that has no name, once it has become a column.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0(\.\d+)?")


def as_table(source: Any) -> Any:
    """A mapping, a pandas frame or a narwhals frame; None if this is no table. An Arrow stream is read whole."""
    if isinstance(source, Mapping) or _is_pandas(source, "DataFrame"):
        return source
    is_column = hasattr(type(source), "dtype")
    if is_column or not (hasattr(type(source), "columns") or hasattr(source, "__arrow_c_stream__")):
        return None
    import narwhals as nw

    with _working_out():
        table = nw.from_native(source, pass_through=True)
    if isinstance(table, nw.DataFrame | nw.LazyFrame):
        return table
    if not hasattr(source, "__arrow_c_stream__") or hasattr(source, "num_chunks"):
        return None
    import pyarrow as pa

    try:
        return nw.from_native(pa.table(source))
    except pa.ArrowException as error:
        if "non-struct" in str(error):  # a stream of one column
            return None
        raise ValueError(f"cannot read the Arrow stream: {error}") from None


def column_names(table: Any) -> list[str]:
    if _is_pandas(table, "DataFrame"):
        return list(map(str, table.columns.tolist()))
    if isinstance(table, Mapping):
        return list(map(str, table))
    with _working_out():
        return list(map(str, table.collect_schema().names()))


def stored_indexes(names: Collection[str], schema: Any = None) -> set[str]:
    """Those of a table's columns that hold a pandas index. `schema` is its Arrow schema, if it has one."""
    listed = (getattr(schema, "pandas_metadata", None) or {}).get("index_columns", ())
    return {name for name in names if name in listed or _UNNAMED_INDEX.fullmatch(name)}


def indexes_of(table: Any) -> set[str]:
    native: Any = table.to_native() if type(table).__module__.startswith("narwhals") else None
    return stored_indexes(column_names(table), native.schema if hasattr(native, "num_rows") else None)


def columns_of(table: Any, only: Collection[str] | None = None) -> dict[str, Any]:
    """By name. Of a lazy frame, `only` those are worked out. By default they are all but a stored index."""
    names = column_names(table)
    wanted = set(names) - indexes_of(table) if only is None else set(only)
    for name, count in Counter(names).items():
        if count > 1 and name in wanted:
            raise ValueError(f"the table has {count} columns called {name!r}; rename all but one")
    if isinstance(table, Mapping) or _is_pandas(table, "DataFrame"):
        columns = {str(name): column for name, column in table.items() if str(name) in wanted}
        if isinstance(table, Mapping):
            check_indexes({f"column {name!r}": column for name, column in columns.items()})
        return columns
    with _working_out():
        table = table.select([name for name in names if name in wanted])
        eager = table.collect() if hasattr(table, "collect") else table
    return {str(column.name): column.to_native() for column in eager.iter_columns()}


@contextmanager
def _working_out() -> Iterator[None]:
    """A lazy frame's query runs only now, and each library has its own family of errors."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"cannot work out the dataframe: {type(error).__name__}: {error}") from error


def check_indexes(inputs: Mapping[str, Any]) -> None:
    """Rows are paired by position, which pandas objects with different indexes do not mean."""
    labelled = [item for item in inputs.items() if _is_pandas(item[1], "Series") or _is_pandas(item[1], "DataFrame")]
    for name, value in labelled[1:]:
        if len(value) == len(labelled[0][1]) and not value.index.equals(labelled[0][1].index):
            raise ValueError(
                f"the pandas indexes of {labelled[0][0]} and {name} differ, so their rows may not match: "
                "align them, or pass .to_numpy() to match rows by position"
            )


def _is_pandas(value: Any, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get("pandas"), kind, ()))

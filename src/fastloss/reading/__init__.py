"""Orders from files and dataframes. pyarrow and the other readers are imported only when used.

A source is cut into pieces (`sources`). A piece gives chunks of Arrow columns (`delimited`, `workbook`, `typed`),
and `part` turns those into batches, through `convert` and `categories`. `opening` puts these together.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..data.dataset import Dataset
from ..data.stream import Stream
from .request import Between, make_request

__all__ = ["Between", "read", "stream"]


def read(
    source: Any,
    target: str | Between,
    features: Sequence[str] | None = None,
    *,
    categorical: Sequence[str] | Mapping[str, Sequence[Any] | None] = (),
    sample_weight: str | None = None,
    intercept: bool = True,
    missing: str = "raise",
    threads: int | None = None,
    **options: Any,
) -> Dataset:
    """Load orders from a file, a folder, a glob, a list of those, or a dataframe.

    `features` are column names or patterns such as "item_*"; by default, all the other columns.
    `categorical` names text columns, or maps each to its levels, the baseline first.
    `options` settle what a file leaves open: `decimal`, `delimiter`, `encoding`, `header`, `totals`, `sheet`,
    `timezone`, `date_format` and `missing_values`.
    """
    from .opening import Source

    request = make_request(target, features, categorical, sample_weight, intercept, missing, options)
    return Source(source, request).load(threads)


def stream(
    source: Any,
    target: str | Between,
    features: Sequence[str] | None = None,
    *,
    categorical: Sequence[str] | Mapping[str, Sequence[Any] | None] = (),
    sample_weight: str | None = None,
    intercept: bool = True,
    missing: str = "raise",
    threads: int | None = None,
    client: Any = None,
    **options: Any,
) -> Stream:
    """Like `read`, but the rows are never held whole: every question reads them again.

    A Dask dataframe is worked on where Dask runs it. With `client`, so are files, which its workers
    must then see under the same paths.
    """
    from .opening import Source

    request = make_request(target, features, categorical, sample_weight, intercept, missing, options)
    return Source(source, request).stream(threads, client)

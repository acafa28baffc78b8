"""Orders from files and dataframes. pyarrow and the other readers are imported only when used.

A source is cut into pieces (`sources`), which give chunks of Arrow columns (`delimited`, `workbook`, `typed`). With the
first header, the user's `arguments` become a `plan`, by which `conversion` turns chunks into batches. A `part` does
that for one piece, and watches for `totals`. The `census` finds the levels, and `opening` puts these together.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..data.dataset import Dataset
from ..data.stream import Stream
from .arguments import checked_target, make_arguments
from .request import Between

__all__ = ["Between", "read", "stream"]


def read(
    source: Any,
    target: str | Between,
    features: Any = None,
    *,
    categorical: Sequence[str] | Mapping[str, Sequence[Any] | None] = (),
    groups: Sequence[str] = (),
    where: Sequence[str] = (),
    sample_weight: str | None = None,
    intercept: bool | None = None,
    missing: str = "raise",
    unseen: str = "raise",
    threads: int | None = None,
    **options: Any,
) -> Dataset:
    """Load orders from a file, a folder, a glob, a list of those, or a dataframe.

    `features` are columns, patterns such as "item_*", terms such as "hour(placed)" and "km:zone", or `Weights`, which
    bring their own; by default, all the other columns. `unseen` says what a level that is new to them gets.
    `categorical` names text columns, or maps each to its levels, the baseline first.
    `groups` are categories that get no weights, and `where` lists conditions such as "km<100" that pick the rows.
    `options` settle what a file leaves open: `decimal`, `delimiter`, `encoding`, `header`, `totals`, `sheet`,
    `timezone`, `date_format` and `missing_values`.
    """
    from .opening import Source

    arguments = make_arguments(
        checked_target(target), features, categorical, groups, where, sample_weight, intercept, missing, unseen, options
    )
    return Source(source, arguments).load(threads)


def stream(
    source: Any,
    target: str | Between,
    features: Any = None,
    *,
    categorical: Sequence[str] | Mapping[str, Sequence[Any] | None] = (),
    groups: Sequence[str] = (),
    where: Sequence[str] = (),
    sample_weight: str | None = None,
    intercept: bool | None = None,
    missing: str = "raise",
    unseen: str = "raise",
    threads: int | None = None,
    client: Any = None,
    **options: Any,
) -> Stream:
    """Like `read`, but the rows are never held whole: every question reads them again.

    A Dask dataframe is worked on where Dask runs it. With `client`, so are files, which its workers
    must then see under the same paths.
    """
    from .opening import Source

    arguments = make_arguments(
        checked_target(target), features, categorical, groups, where, sample_weight, intercept, missing, unseen, options
    )
    return Source(source, arguments).stream(threads, client)

"""What commands print and write."""

from __future__ import annotations

import csv
import io
import json
import math
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .. import kernel
from ..data.dataset import Dataset
from ..data.orders import Orders
from ..engine.progress import watching
from ..saving import check_replaceable, replacing


class Report(NamedTuple):
    orders: Orders
    text: str
    fields: Mapping[str, Any]

    def as_text(self) -> str:
        tally = self.orders.tally.counts
        dropped = f" ({tally.dropped:,} more dropped for missing values)" * bool(tally.dropped)
        how = "" if isinstance(self.orders, Dataset) else ", streamed"
        return f"{tally.kept:,} orders{dropped}{how}; {kernel.name} kernel\n\n{self.text}"

    def as_json(self) -> str:
        tally = self.orders.tally.counts
        common = {"orders": tally.kept, "dropped": tally.dropped, "kernel": kernel.name}
        common["streamed"] = not isinstance(self.orders, Dataset)
        return json.dumps(_plain({**common, **self.fields}), allow_nan=False)


def _plain(value: Any) -> Any:
    """JSON has no infinity, so that becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and math.isinf(value) else value


def check_writable(outputs: Sequence[str | None], inputs: Sequence[str]) -> None:
    paths = list(filter(None, outputs))
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise ValueError("two outputs have the same name; one would replace the other")
    for path in paths:
        if not os.path.isdir(os.path.dirname(path) or "."):
            raise ValueError(f"cannot write {path}: its folder does not exist")
        if os.path.exists(path) and any(os.path.exists(each) and os.path.samefile(path, each) for each in inputs):
            raise ValueError(f"will not write {path}: it is an input")
        check_replaceable(path)


def export_csv(path: str, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # Excel needs the mark to read UTF-8
        writer = csv.writer(text)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)
        text.detach()


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


@contextmanager
def progress_bar() -> Iterator[None]:
    """On a terminal, show each pass of any work that takes over half a second."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = "pass {task.fields[passes]}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("", total=None, passes=0)

    def watch(done: int, total: int) -> None:
        bar.tasks[0].total = total if total > 1 else None  # one long task has only a pulse to show
        bar.tasks[0].finished_time = None
        bar.update(task, completed=done, passes=bar.tasks[0].fields["passes"] + (done == 0))

    timer = threading.Timer(0.5, bar.start)
    timer.start()
    try:
        with watching(watch):
            yield
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()

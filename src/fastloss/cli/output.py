"""What commands print and write."""

from __future__ import annotations

import csv
import io
import json
import math
import os
import re
import shlex
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

import fastloss

from .. import kernel
from ..data.batch import Counts
from ..data.dataset import Dataset
from ..data.orders import Orders
from ..data.schema import Schema
from ..engine.progress import watching
from ..saving import check_replaceable, replacing
from ..show.parts import Part, Table
from ..show.result import as_text
from ..show.text import FULL, counted

# A spreadsheet would run such text, unless it is a negative number. Both Python and Arrow read these patterns.
FORMULA_SIGNS, SPACES = "-=+@", " \t\n\r\f\v"
FORMULA = f"^[{SPACES}]*[{FORMULA_SIGNS}]"
NEGATIVE_NUMBER = r"^-([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


class Passed(NamedTuple):
    """Orders that were read once, and not kept."""

    schema: Schema
    counts: Counts


class Report(NamedTuple):
    """What a command has found: `parts` for people, and `fields` for programs."""

    orders: Orders | Passed
    parts: Sequence[Part]
    fields: Mapping[str, Any]
    title: str = ""  # of its page, if not the command's name

    def as_text(self, digits: int) -> str:
        how = f"; {kernel.name} kernel" * (digits == FULL)
        return f"{self._counts}{', streamed' * self._is_streamed}{how}\n\n{as_text(self.parts, digits)}"

    def as_json(self) -> str:
        counts = self.orders.counts
        common: dict[str, Any] = {"orders": counts.kept, "dropped": counts.dropped, "filtered": counts.filtered}
        common |= {"unseen": counts.unseen, "kernel": kernel.name, "streamed": self._is_streamed}
        return json.dumps(_plain({**common, **self.fields}), allow_nan=False)

    def write_page(self, path: str, command: str, digits: int) -> None:
        from ..show.markup import page

        schema = self.orders.schema
        weighted = f" Orders are weighted by {schema.sample_weight}." * bool(schema.sample_weight)
        about = [f"{self._counts}. The target is {schema.target}.{weighted}"]
        made = f"Made by fastloss {fastloss.__version__}: {shlex.join(['fastloss', *sys.argv[1:]])}"
        footer = ["A miss is the prediction less the actual value, so below 0 an order came late.", made]
        text = page(self.title or f"fastloss {command}", about, self.parts, footer, digits)
        with replacing(path) as file:
            file.write(text.encode(errors="backslashreplace"))

    @property
    def _is_streamed(self) -> bool:
        return not isinstance(self.orders, Dataset)

    @property
    def _counts(self) -> str:
        counts, as_baseline = self.orders.counts, self.orders.schema.unseen_as_baseline
        remarks = [
            (counts.unseen * as_baseline, "of them with an unseen level, taken as the baseline"),
            (counts.filtered, "more left out by --where"),
            (counts.dropped, "more dropped for missing values"),
            (counts.unseen * (not as_baseline), "more dropped for an unseen level"),
        ]
        told = "; ".join(f"{count:,} {what}" for count, what in remarks if count)
        return counted(counts.kept, "order") + f" ({told})" * bool(told)


def _plain(value: Any) -> Any:
    """JSON has no infinity, so that becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if hasattr(value, "_asdict"):
        value = value._asdict()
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


def export_table(path: str, table: Table) -> None:
    export_csv(path, [column.name for column in table.columns], table.values())


def export_csv(path: str, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # Excel needs the mark to read UTF-8
        writer = csv.writer(text)
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)
        text.detach()


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str) and re.match(FORMULA, value) and not re.fullmatch(NEGATIVE_NUMBER, value):
        return f"'{value}"
    return None if isinstance(value, float) and math.isnan(value) else value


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

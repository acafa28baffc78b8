"""What a display is made of: sentences, tables of plain values, and pictures."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .forms import Form, level_weights, plain
from .text import MOST_WEIGHTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AT_EACH_END = 20


class Finding(str):
    """A sentence that answers the question. A report opens with it."""


class Column(NamedTuple):
    name: str
    values: Any  # a sequence or an array; None and NaN are blank
    form: Form = plain
    heading: str = ""  # to show, if not the name that it has in a frame


class Table(NamedTuple):
    """The first column names the rows."""

    columns: Sequence[Column]
    caption: str = ""
    shown: Sequence[int] | None = None  # the rows to show where room is short; by default, the first and the last
    note: str = ""  # says which those are
    total: Sequence[Any] = ()  # a last row, which sums up the others

    @property
    def header(self) -> list[str]:
        return [column.heading or column.name for column in self.columns]

    @property
    def rows(self) -> int:
        return len(self.columns[0].values)

    def values(self) -> Iterator[tuple[Any, ...]]:
        """Row by row."""
        return zip(*(column.values for column in self.columns), strict=True)

    def cells(self, digits: int, whole: bool = False) -> list[Sequence[str]]:
        """The rows as text, the total included."""
        is_cut = not whole and self.shown is None and self.rows > MOST_WEIGHTS
        shown = range(self.rows) if whole or self.shown is None else self.shown
        if is_cut:
            shown = [*shown[:_AT_EACH_END], *shown[-_AT_EACH_END:]]
        columns = (
            column.form([*(column.values[row] for row in shown), *self.total[at : at + 1]], digits)
            for at, column in enumerate(self.columns)
        )
        lines: list[Sequence[str]] = list(zip(*columns, strict=True))
        if is_cut:
            lines.insert(_AT_EACH_END, [f"... {self.rows - len(shown):,} more", *[""] * (len(self.columns) - 1)])
        return lines


def of_weights(rows: Mapping[str, float | None]) -> Table:
    """A row for each weight, and for each baseline, whose value is None."""
    return Table([Column("weight", list(rows)), Column("value", list(rows.values()), level_weights)])


class Panel(NamedTuple):
    title: str
    draw: Callable[[Axes], None]


class Picture(NamedTuple):
    """Its panels are worked out only if it is drawn, since that may take a pass."""

    panels: Callable[[], Sequence[Panel]]


Part = str | Table | Picture

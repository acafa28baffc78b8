"""What `fit` gives."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..data.weights import Weights
from ..show import canvas, forms, pictures
from ..show.parts import Column, Finding, Panel, Part, Picture, Table, of_weights
from ..show.result import Result
from ..show.text import FULL, counted, first_and_last, number, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Uncertainty(NamedTuple):
    """What the intervals assume."""

    level: float
    cluster: str | None
    clusters: int | None


class Outliers(NamedTuple):
    """Of a feature's dominant rows: their values, and the conditions that leave them out."""

    values: tuple[float, ...]
    where: tuple[str, ...]


class Rounding(NamedTuple):
    """Of a fit with steps: whether it is proved to be the best on them, and how far they raised the loss."""

    is_exact: bool
    cost: float


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """`gap` bounds how far `loss` is above the true minimum, within any bounds and on any steps.

    `undetermined` names the weights whose columns are collinear: other values of them predict the same.
    `at_bound` names those that equal one of their bounds.
    `dominant` maps a feature to the few rows that hold nearly all of its variation.
    If intervals were asked for, each weight is either in `stderr` and `intervals`, or in `no_interval` with the cause.
    """

    loss_name: str
    weights: Weights
    loss: float
    gap: float
    undetermined: tuple[str, ...]
    dominant: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    outliers: Mapping[str, Outliers] = field(default_factory=dict)
    uncertainty: Uncertainty | None = None
    stderr: Mapping[str, float] = field(default_factory=dict)
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    no_interval: Mapping[str, str] = field(default_factory=dict)
    at_bound: tuple[str, ...] = ()
    rounding: Rounding | None = None

    def plot(self, path: Any = None, *, ax: Any = None) -> Figure:
        """Each weight, with its interval if it has one. Saved to `path`, if given."""
        return canvas.draw(self._panels(), path, ax)

    def _panels(self) -> list[Panel]:
        names = self.weights.names
        title = f"Weights under {canvas.label(self.loss_name)}"
        if self.uncertainty and self.intervals:
            title += f", with {percent(self.uncertainty.level)} intervals"
        return [Panel(title, partial(pictures.weights, names, np.array(self.weights), self._ends(names)))]

    def _ends(self, names: Any) -> Any:
        return np.array([self.intervals.get(name, (math.nan,) * 2) for name in names]).reshape(-1, 2)

    def _with_intervals(self, table: Table) -> Table:
        if self.uncertainty is None:
            return table
        names = table.columns[0].values
        errors, (lows, highs) = [self.stderr.get(name, math.nan) for name in names], self._ends(names).T
        columns = (
            Column("stderr", errors, forms.rough(forms.plain), "std. error"),
            Column("low", lows),
            Column("high", highs),
        )
        return table._replace(columns=[*table.columns, *columns])

    def _table(self) -> Table:
        return self._with_intervals(self.weights._table())

    def _parts(self, digits: int) -> list[Part]:
        is_rounding = digits < FULL and self.gap <= 1e-9 * self.loss
        nearness = "the exact minimum" if is_rounding else f"within {self.gap:.1e} of the minimum"
        parts: list[Part] = [
            self._with_intervals(of_weights(self.weights.with_baselines())),
            Finding(f"{self.loss_name} is {number(self.loss, digits)}, {nearness}{self._where()}."),
            *self._on_rounding(digits),
        ]
        if self.at_bound:
            parts.append(f"On a bound: {first_and_last(self.at_bound, 20)}.")
        if self.undetermined:
            names = first_and_last(self.undetermined, 20)
            parts.append(f"Not determined, as their columns are collinear or zero: {names}. Other values fit as well.")
        return [*parts, *self._on_intervals(), *self._on_dominant(digits), Picture(self._panels)]

    def _where(self) -> str:
        return " on these steps" if self.rounding else " within the bounds" * bool(self.at_bound)

    def _on_rounding(self, digits: int) -> list[str]:
        if self.rounding is None:
            return []
        is_exact, cost = self.rounding
        sentence = f"Rounding costs {number(cost, digits)}: without steps it is {number(self.loss - cost, digits)}."
        unproved = " No step of one or two weights improves these, but they are not proved to be the best."
        return [sentence + unproved * (not is_exact)]

    def _on_intervals(self) -> list[str]:
        sentences = []
        if self.uncertainty and self.intervals:
            level, cluster, clusters = self.uncertainty
            assumed = f"allow for orders being alike within each of the {clusters or 0:,} clusters of {cluster}"
            alone = "take the orders to be independent; if those of one day or week are alike, name it as the cluster"
            sentences.append(f"The {percent(level)} intervals {assumed if cluster else alone}.")
        by_cause: dict[str, list[str]] = {}
        for name, cause in self.no_interval.items():
            by_cause.setdefault(cause, []).append(name)
        for cause, names in by_cause.items():
            whom = "any weight" if len(names) == len(self.weights) > 1 else first_and_last(names, 20)
            sentences.append(f"No interval for {whom}: {cause}.")
        return sentences

    def _on_dominant(self, digits: int) -> list[str]:
        sentences = []
        for name, rows in self.dominant.items():
            values, where = self.outliers[name]
            listed = ", ".join(
                f"row {row} has {number(value, digits)}" for row, value in zip(rows, values, strict=True)
            )
            sentences.append(
                f"Nearly all the variation of {name} lies in {counted(len(rows), 'order')}: {listed}. If that is a "
                f"mistake, so is the weight: fit again where {' and '.join(map(repr, where))}."
            )
        return sentences

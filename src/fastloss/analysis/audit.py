"""Where a formula is wrong: overall, and group by group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from ..data.groups import Grouping, grouping, labels_of
from ..data.orders import Orders
from ..data.sides import as_side
from ..engine.block import Floats, Ints
from ..losses import Loss, parse_loss
from ..scoring.by_group import GroupSums, means_of, sums_by_group
from ..show import by_group, canvas, forms
from ..show.ordering import reading_order
from ..show.parts import Column, Finding, Panel, Part, Picture, Table
from ..show.result import Result
from ..show.text import number, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ALWAYS = ("mse", "mae")


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result):
    """An entry for each of `groups`, the levels of `by` that have rows. Without `by`, the one group is "all".

    `bias` is the mean miss: above 0, predictions are too long. `early` and `late` are the shares of orders that came
    before and after their prediction. All but `rows` are weighted.
    """

    by: str | None
    groups: tuple[str, ...]
    rows: Ints
    bias: Floats
    early: Floats
    late: Floats
    losses: Mapping[str, Floats]
    _overall: Audit | None = None

    @property
    def overall(self) -> Audit:
        """All the groups as one."""
        return self._overall or self

    def plot(self, path: Any = None, *, ax: Any = None) -> Figure:
        """By group: the bias, the early and late shares, and MAE or the loss asked for. Saved to `path`, if given."""
        return canvas.draw(self._panels(), path, ax, fewest=1)

    @property
    def _groups(self) -> by_group.Groups:
        return by_group.Groups(self.by or "", self.groups, self.rows)

    def _in_reading_order(self) -> Audit:
        order = np.array(reading_order(self.groups), np.intp)
        arrays = {name: getattr(self, name)[order] for name in ("rows", "bias", "early", "late")}
        losses = {name: values[order] for name, values in self.losses.items()}
        return replace(self, groups=tuple(self.groups[at] for at in order.tolist()), losses=losses, **arrays)

    def _panels(self) -> list[Panel]:
        shown = self._in_reading_order()
        groups, suffix = shown._groups, f" by {self.by}" * bool(self.by)
        loss = next((name for name in self.losses if name not in _ALWAYS), "mae")
        meaning = "bias (mean of predicted − actual)", "predicted too long", "predicted too short"
        sizes = partial(by_group.sizes, groups, shown.losses[loss], self.overall.losses[loss][0], loss)
        return [
            Panel(f"Bias{suffix}", partial(by_group.signed, groups, shown.bias, None, meaning)),
            Panel(f"Early and late orders{suffix}", partial(by_group.timing, groups, shown.early, shown.late)),
            Panel(f"{loss}{suffix}", sizes),
        ]

    def _table(self) -> Table:
        columns = [
            Column(self.by or "group", self.groups),
            Column("rows", self.rows, forms.counts, "orders"),
            Column("bias", self.bias, forms.alike),
            Column("early", self.early, forms.shares_alike),
            Column("late", self.late, forms.shares_alike),
            *(Column(name, values, forms.alike) for name, values in self.losses.items()),
        ]
        return Table(columns)

    def _parts(self, digits: int) -> list[Part]:
        return audit_parts([self], digits)

    def _section(self) -> list[Part]:
        table = self._table()
        if self.by is None:
            return [table, Picture(self._panels)]
        table = table._replace(caption=f"By {self.by}", total=next(self.overall._table().values()))
        ends, importance = self._groups.extremes(self.bias), np.abs(self.bias) * np.sqrt(self.rows)
        importance[ends] = np.inf
        high, low = (f"{_off_by(self, at)} ({self.groups[at]})" for at in ends)
        among = f", among groups of {by_group.FEW_ORDERS} orders or more" * bool(self._groups.are_small.any())
        findings = [Finding(f"By {self.by}, predictions run from {high} to {low}{among}.")] * (len(self.groups) > 1)
        return [by_group.most_telling(table, importance, "the bias"), Picture(self._panels), *findings]


def audit_parts(audits: Sequence[Audit], digits: int) -> list[Part]:
    """For audits of one set on the same orders."""
    whole = audits[0].overall
    timing = f"{percent(whole.early[0])} of orders came early and {percent(whole.late[0])} late"
    mae = number(whole.losses["mae"][0], digits)
    finding = Finding(f"Overall, mae is {mae} and predictions average {_off_by(whole, 0)}; {timing}.")
    return [finding, *(part for each in audits for part in each._in_reading_order()._section())]


def _off_by(audit: Audit, group: int) -> str:
    if abs(bias := audit.bias[group]) <= 1e-9 * audit.losses["mae"][group]:  # only rounding
        return "just right"
    return f"{number(abs(bias), 3)} too {'long' if bias > 0 else 'short'}"


@overload
def audit(
    orders: Orders, weights: Any, by: str | None = None, losses: str | Sequence[str] = (), *, threads: int | None = None
) -> Audit: ...


@overload
def audit(
    orders: Orders, weights: Any, by: list[str], losses: str | Sequence[str] = (), *, threads: int | None = None
) -> dict[str, Audit]: ...


def audit(
    orders: Orders, weights: Any, by: Any = None, losses: str | Sequence[str] = (), *, threads: int | None = None
) -> Any:
    """Rows, bias, the early and late shares, MSE, MAE and any more `losses`, for each level of `by`, in one pass.

    `weights` may be the name of a column of predictions. For a list of names in `by`, it gives a result for each.
    """
    one = as_side(orders, weights)
    asked = [losses] if isinstance(losses, str) else losses
    parsed = [parse_loss(name) for name in dict.fromkeys([*_ALWAYS, *asked])]
    is_list = isinstance(by, list | tuple)
    if is_list and not by:
        raise ValueError("by is an empty list: name a group, or leave it out to audit all orders as one")
    splits = [grouping(orders, name) for name in by] if is_list else [None if by is None else grouping(orders, by)]
    sums = sums_by_group(orders, one, parsed, splits, threads)
    overall = _audit(orders, parsed, None, sums[0].overall(), None)
    if by is None:
        return overall
    audits = [_audit(orders, parsed, *each, overall) for each in zip(splits, sums, strict=True)]
    return dict(zip(by, audits, strict=True)) if is_list else audits[0]


def _audit(orders: Orders, losses: list[Loss], split: Grouping | None, sums: GroupSums, overall: Audit | None) -> Audit:
    means, labels = means_of(orders, losses, sums), labels_of(orders, split.name) if split else ("all",)
    if len(means.codes) < len(labels):
        labels = tuple(map(labels.__getitem__, means.codes.tolist()))
    return Audit(split.name if split else None, labels, *means[1:], overall)

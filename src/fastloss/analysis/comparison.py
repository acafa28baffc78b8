"""What `compare` finds, and how that is said and shown."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.candidates import as_one_set
from ..data.groups import grouping, labels_of
from ..data.orders import Orders
from ..data.weights import Weights
from ..losses import parse_loss
from ..scoring.clusters import STRETCHES
from ..scoring.paired import sampled_misses
from ..show import by_group, canvas, forms, pictures
from ..show.ordering import reading_order
from ..show.parts import Column, Finding, Panel, Part, Picture, Table
from ..show.result import Result
from ..show.text import counted, in_words, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLED = 200_000  # orders, for the histograms
_FEW_CLUSTERS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Sides `a` and `b` on the same orders. Pairs are (a, b), and differences are a - b.

    `stderr` is the standard error of the paired difference, by row or by `cluster`; `max` and `rmse` have none.
    `stretch_stderr` takes consecutive stretches of the orders as clusters; it is empty where that test is not made.
    `winners` names the side with the lower loss: "a", "b", or None where they are level within rounding.
    `clear` says whether that gap is beyond noise. The verdict rests on the clear gaps in the losses `judged_by`.
    """

    a: Weights
    b: Weights
    wins_a: int
    wins_b: int
    ties: int
    bias: tuple[float, float]
    losses: Mapping[str, tuple[float, float]]
    difference: Mapping[str, float]
    stderr: Mapping[str, float]
    winners: Mapping[str, str | None]
    orders: Orders
    names: tuple[str, str]
    judged_by: tuple[str, ...]
    clear: Mapping[str, bool]
    stretch_stderr: Mapping[str, float]
    cluster: str | None
    clusters: int | None  # how many have rows
    by: str | None
    group: str | None = None  # its label, if this is one of another comparison's `by_group`
    by_group: Mapping[str, Comparison] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return self.wins_a + self.wins_b + self.ties

    @property
    def verdict(self) -> str:
        if not any(self.winners.values()):
            return f"{in_words(self.names)} are level on every loss."
        won = {name: [each for each in self.judged_by if self._clear_winner(each) == name] for name in self.names}
        wins = [f"{name} wins on {in_words(losses)}" for name, losses in won.items() if losses]
        unclear = [each for each in self.judged_by if self.winners[each] and not self.clear[each]]
        remarks = []
        if noisy := [each for each in unclear if parse_loss(each).is_mean]:
            gaps = f"gap in {noisy[0]} is" if len(noisy) == 1 else f"gaps in {in_words(noisy)} are"
            remarks.append(f"the {gaps} within noise")
        remarks += [f"the gap in {each} rests on one order" for each in unclear if each not in noisy]
        if level := [each for each in self.judged_by if not self.winners[each]]:
            remarks.append(f"they are level on {in_words(level)}")
        if wins and self.clusters is not None and self.clusters < _FEW_CLUSTERS:
            remarks.append(f"but {self.clusters} clusters are too few to be sure")
        opening = ["Neither wins clearly: ", "", "The losses disagree: "][len(wins)]
        return f"{opening}{'; '.join([*wins, *remarks])}."

    def plot(self, path: Any = None, *, ax: Any = None) -> Figure:
        """The two sides' misses and, with `by`, the gap in each group. Saved to `path`, if given."""
        return canvas.draw(self._panels(), path, ax, fewest=1)

    def _winner(self, loss: str) -> str | None:
        return None if self.winners[loss] is None else self.names[self.winners[loss] == "b"]

    def _clear_winner(self, loss: str) -> str | None:
        return self._winner(loss) if self.clear[loss] else None

    def _in_reading_order(self) -> dict[str, Comparison]:
        labels = list(self.by_group)
        return {labels[at]: self.by_group[labels[at]] for at in reading_order(labels)}

    def _panels(self) -> list[Panel]:
        by, code, title = None, 0, "Misses"
        if self.by is not None and self.group is not None:
            by, code = grouping(self.orders, self.by), labels_of(self.orders, self.by).index(self.group)
            title = f"Misses where {self.by} is {self.group}"
        sets = np.stack([as_one_set(self.orders, each) for each in (self.a, self.b)])
        misses, weights = sampled_misses(self.orders, sets, _SAMPLED / self.rows, by, code)
        title += f" (a sample of {len(weights):,})" * (len(weights) < self.rows)
        panels = [Panel(title, partial(pictures.distributions, self.names, misses, weights))]
        return panels + [self._gaps_panel(loss) for loss in self.judged_by if self.by_group]

    def _gaps_panel(self, loss: str) -> Panel:
        shown = self._in_reading_order()
        each, (a, b) = shown.values(), self.names
        groups = by_group.Groups(self.by or "", list(shown), np.array([one.rows for one in each]))
        gaps, errors = np.array([one.difference[loss] for one in each]), None
        if loss in self.stderr:
            errors = np.array([max(one.stderr[loss], one.stretch_stderr.get(loss, 0)) for one in each])
        meaning = f"{a} − {b}", f"{b} is better", f"{a} is better"
        return Panel(f"The gap in {loss} by {self.by}", partial(by_group.signed, groups, gaps, errors, meaning))

    def _table(self) -> Table:
        """A row for each loss or, with `by`, for each group and loss."""
        entries = [(each, loss) for each in self.by_group.values() or [self] for loss in self.losses]
        keys = self._group_columns([each for each, _ in entries]) if self.by_group else []
        keys.insert(len(keys) // 2, Column("loss", [loss for _, loss in entries]))
        better = Column("better", [each._winner(loss) for each, loss in entries])
        clear = Column("clear", [each.clear[loss] for each, loss in entries])
        return Table([*keys, *self._gap_columns(entries, forms.plain), better, clear])

    def _group_columns(self, groups: Sequence[Comparison]) -> list[Column]:
        rows = Column("rows", [each.rows for each in groups], forms.counts, "orders")
        return [Column(self.by or "", [each.group for each in groups]), rows]

    def _gap_columns(self, entries: Sequence[tuple[Comparison, str]], form: forms.Form) -> list[Column]:
        def values(name: str) -> list[Any]:
            return [getattr(each, name).get(loss, math.nan) for each, loss in entries]

        gap = " - ".join(self.names)
        columns = [Column(name, [pair[at] for pair in values("losses")], form) for at, name in enumerate(self.names)]
        columns.append(Column("difference", values("difference"), form, gap if len(gap) <= 12 else "difference"))
        error_form = forms.rough(form)
        columns.append(Column("stderr", values("stderr"), error_form, "std. error"))
        if any(each.stretch_stderr for each, _ in entries):
            columns.append(Column("stretch_stderr", values("stretch_stderr"), error_form, "by stretch"))
        return columns

    def _shown(self, keys: list[Column], entries: Sequence[tuple[Comparison, str]], form: forms.Form) -> Table:
        better = Column("better", [each._better(loss) for each, loss in entries])
        return Table([*keys, *self._gap_columns(entries, form), better])

    def _better(self, loss: str) -> str:
        if (winner := self._winner(loss)) is None or self.clear[loss]:
            return winner or "level"
        if self.stderr.get(loss) == math.inf:
            return f"{winner}, untested"
        return f"{winner}, {'within noise' if parse_loss(loss).is_mean else 'on one order'}"

    def _parts(self, digits: int) -> list[Part]:
        (a, b), (bias_a, bias_b) = self.names, (number(each, digits) for each in self.bias)
        parts: list[Part] = [
            self._shown([Column("loss", list(self.losses))], [(self, loss) for loss in self.losses], forms.plain),
            f"Closer on orders: {a} {self.wins_a:,}, {b} {self.wins_b:,}, tied {self.ties:,}.",
            f"Bias (mean signed miss, not a loss): {a} {bias_a}, {b} {bias_b}.",
            *self._assumptions(),
            Finding(self.verdict),
            Picture(self._panels),
        ]
        return parts + [part for loss in self.judged_by if self.by_group for part in self._group_parts(loss)]

    def _assumptions(self) -> list[str]:
        if self.clusters is not None:
            few = " That is too few to trust them." * (self.clusters < _FEW_CLUSTERS)
            return [f"The errors are by {self.cluster}, in {counted(self.clusters, 'cluster')}.{few}"]
        if self.stretch_stderr:
            return [f"A clear gap is over twice both errors: by order, and by {STRETCHES} stretches of the input."]
        return []

    def _group_parts(self, loss: str) -> list[Part]:
        groups = list(self._in_reading_order().values())
        table = self._shown(self._group_columns(groups), [(each, loss) for each in groups], forms.alike)
        importance = np.array([abs(each.difference[loss]) * math.sqrt(each.rows) for each in groups])
        winners, (a, b) = [each._clear_winner(loss) for each in groups], self.names
        tally = f"{a} wins clearly in {winners.count(a):,} of {counted(len(groups), 'group')}"
        chance = " About one group in twenty looks clear by chance." * (len(groups) >= 20)
        return [
            by_group.most_telling(table._replace(caption=f"{loss} by {self.by}"), importance, "the gap"),
            Finding(f"On {loss} by {self.by}, {tally}, and {b} in {winners.count(b):,}.{chance}"),
        ]

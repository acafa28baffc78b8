"""From a chunk to a batch: picks the rows, works out the terms, and leaves out what is missing or unseen."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from ..data.batch import Batch, Counts
from ..data.schema import Schema
from ..data.terms import Level
from ..data.vocabulary import Labels
from ..engine.block import Ints
from ..errors import Advice, BadValue, missing_value
from .forms import Forms
from .levels import Levels, category_of, ordered, vocabulary_of
from .piece import Chunk
from .plan import Plan
from .values import Mask, Values, check_finite

_UNSEEN = Advice(". To score such rows anyway, or leave them out, set {} to 'baseline' or 'drop'", "unseen")


class Converter:
    """One serves all the pieces of a source, and threads may share it."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.forms = plan, Forms()
        self.categories = {name: vocabulary_of(term, plan, True) for name, term in plan.categories.items()}
        self.groups = {name: vocabulary_of(term, plan, False) for name, term in plan.groups.items()}

    def values(self, chunk: Chunk, doubtful: str) -> Values:
        return Values(chunk, self.plan, self.forms, doubtful)

    def uncoded(self, values: Values) -> Batch:
        """With `Labels` in place of codes, in the order of `categories` and `groups`."""
        rows = values.chunk.rows
        values, positions, undecided = self._picked(values)
        try:
            batch = self._converted(values, undecided)
        except BadValue as fault:
            raise _in_chunk(fault, positions) from None
        if positions is None:
            return batch
        counts = batch.counts._replace(input_rows=rows, filtered=rows - len(positions))
        return batch._replace(
            counts=counts, positions=positions if batch.positions is None else positions[batch.positions]
        )

    def coded(self, batch: Batch, schema: Schema) -> Batch:
        at = {name: at for at, name in enumerate(self.categories)}
        labels: Any = batch.codes
        grouped: Any = batch.groups
        return batch._replace(
            codes=[
                self.categories[name].codes(labels[at[name]], schema.categories[name].levels, slots.start)
                for name, slots in schema.level_slots.items()
            ],
            scales=[batch.scales[at[name]] for name in schema.level_slots],
            groups=[
                each.vocabulary.codes(each, levels, 0)
                for each, levels in zip(grouped, schema.groups.values(), strict=True)
            ],
        )

    def schema(self, found: Levels | None = None) -> Schema:
        """With the levels that were `found`, where the plan leaves them open."""
        plan = self.plan
        met = iter(found) if found else itertools.repeat(set[Level]())
        categories = {}
        for (name, term), vocabulary in zip(plan.categories.items(), self.categories.values(), strict=True):
            levels = next(met)
            own = vocabulary.known.levels if vocabulary.known else ordered(term, levels, plan.listed)
            categories[name] = category_of(term, own, plan)
        times = [each.column for term in plan.categories.values() for each in term.factors if each.is_time]
        terms = {name: self.forms.with_durations(term) for name, term in plan.features.items()}
        return Schema(
            tuple(plan.features),
            plan.intercept,
            str(plan.target),
            plan.sample_weight,
            categories,
            {
                name: term
                for name, term in terms.items()
                if name != term.factors[0].column or term.factors[0].is_duration
            },
            (plan.options.timezone or self.forms.clock(times)) if times else None,
            {name: ordered(term, next(met), plan.listed) for name, term in plan.groups.items()},
            plan.models,
            plan.unseen == "baseline",
        )

    def _picked(self, values: Values) -> tuple[Values, Ints | None, dict[str, Mask]]:
        """The rows that fail no condition, their positions, and by term those that lack the value to tell.

        A row that fails one is not looked at again, so its other columns may hold anything.
        """
        positions, undecided = None, dict[str, Mask]()
        for condition in self.plan.where:
            try:
                meets, absent = values.judge(condition)
            except BadValue as fault:
                raise _in_chunk(fault, positions) from None
            if absent.any():
                meets, undecided[condition.term.name] = meets | absent, absent
            if not meets.all():
                rows = np.flatnonzero(meets)
                values, positions = values.take(rows), rows if positions is None else positions[rows]
                undecided = {name: each[rows] for name, each in undecided.items()}
        return values, positions, {name: each for name, each in undecided.items() if each.any()}

    def _converted(self, values: Values, undecided: Mapping[str, Mask]) -> Batch:
        plan, rows = self.plan, values.chunk.rows
        target = np.broadcast_to(0.0, rows) if plan.target is None else values.numbers(str(plan.target))
        columns = {name: values.term_numbers(term) for name, term in plan.features.items() if not term.categories}
        names = [*columns, str(plan.target), *filter(None, [plan.sample_weight])]
        numbers = [*columns.values(), target, *map(values.numbers, filter(None, [plan.sample_weight]))]
        scales = [
            values.product(name, term.numbers) if term.numbers else None for name, term in plan.categories.items()
        ]
        labels: list[Labels] = list(map(values.labels, [*self.categories.values(), *self.groups.values()]))

        gaps = {**undecided, **values.gaps}
        # `pack` finds a missing number for free, but too late to name it before a later row's gap, or to spot a total.
        if plan.missing == "raise" and (not plan.has_only_columns or values.chunk.cells):
            _refuse_first_gap(gaps, dict(zip(names, numbers, strict=True)))
        # `pack` drops rows that lack a number, but by then they would have brought their levels.
        masks = [*gaps.values(), *(map(np.isnan, numbers) if labels and plan.missing == "drop" else ())]
        dropped = reduce(np.logical_or, masks) if masks else None
        unseen = self._unseen(labels, dropped)
        counts = Counts(rows, rows, _count(dropped), 0, _count(unseen))
        left_out = [
            each for each in (dropped, unseen if plan.unseen == "drop" else None) if each is not None and each.any()
        ]
        kept = None
        if left_out:
            kept = np.flatnonzero(~reduce(np.logical_or, left_out))
            for name, column in zip(names, numbers, strict=True):
                check_finite(name, column)
            numbers, labels = [each[kept] for each in numbers], [each.take(kept) for each in labels]
            scales, counts = [None if each is None else each[kept] for each in scales], counts._replace(kept=len(kept))
        entries: list[Any] = labels
        return Batch(counts, numbers, entries[: len(scales)], scales, entries[len(scales) :], kept)

    def _unseen(self, labels: list[Labels], dropped: Mask | None) -> Mask | None:
        """The rows with a level that the weights have not seen."""
        found = None
        for vocabulary, own in zip(self.categories.values(), labels, strict=False):
            if (rows := own.rows_with(vocabulary.unseen.copy())) is None:
                continue
            rows = rows if dropped is None else rows & ~dropped
            if rows.any() and self.plan.unseen == "raise":
                row = int(rows.argmax())
                raise BadValue(vocabulary.name, row, vocabulary.unseen_problem(own, row), _UNSEEN)
            found = rows if found is None else found | rows
        return found


def _refuse_first_gap(gaps: Mapping[str, Mask], numbers: Mapping[str, Any]) -> None:
    faults = [missing_value(name, int(each.argmax())) for name, each in gaps.items()]
    for name, column in numbers.items():
        if not (is_finite := np.isfinite(column)).all():
            row = int(is_finite.argmin())
            faults.append(missing_value(name, row) if np.isnan(column[row]) else BadValue(name, row, "is infinite"))
    if faults:
        raise min(faults, key=lambda fault: fault.row)


def _count(rows: Mask | None) -> int:
    return 0 if rows is None else int(np.count_nonzero(rows))


def _in_chunk(fault: BadValue, positions: Ints | None) -> BadValue:
    return fault if positions is None or not len(positions) else fault.in_row(int(positions[fault.row]))

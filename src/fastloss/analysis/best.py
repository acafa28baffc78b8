"""The top few of many sets, without scoring the ones that cannot win."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from ..data.candidates import in_order_of_names
from ..data.orders import Orders
from ..data.weights import Weights
from ..engine.block import Floats, Ints
from ..engine.threads import positive_count
from ..losses import Loss, parse_loss
from ..scoring.candidates import narrowed_if_it_pays
from ..scoring.pruning import contenders, pruning_pays
from ..scoring.routes import by_routes, score, score_each
from ..scoring.tile import plain_route
from ..show import forms
from ..show.parts import Column, Part, Table
from ..show.result import Result

_MOST_RESCORED = 256
_MOST_ACROSS = 12  # weights


@dataclass(frozen=True, eq=False, repr=False)
class Best(Result):
    """The winners' positions among the candidates, their losses and their weights, best first."""

    loss_name: str
    indices: Ints
    losses: Floats
    weights: tuple[Weights, ...]

    def _table(self) -> Table:
        values = np.array(self.weights).T
        columns = (Column(*each, forms.typed) for each in zip(self.weights[0].names, values, strict=True))
        return Table([Column("candidate", self.indices), Column(self.loss_name, self.losses, forms.apart), *columns])

    def _parts(self, digits: int) -> list[Part]:
        return [self._shown(digits)]

    def _shown(self, digits: int) -> Table:
        """Many weights, and levels with their baselines, go down the page."""
        if len(self.weights[0]) <= _MOST_ACROSS and not self.weights[0].categories:
            return self._table()
        sets = [each.with_baselines() for each in self.weights]
        rows = zip(self.indices, forms.apart(self.losses.tolist(), digits), sets, strict=True)
        columns = (Column(str(index), [loss, *each.values()], forms.level_weights) for index, loss, each in rows)
        return Table([Column("candidate", [self.loss_name, *sets[0]]), *columns])


@overload
def best(orders: Orders, candidates: Any, loss: str, *, top: int = 1, threads: int | None = None) -> Best: ...


@overload
def best(
    orders: Orders, candidates: Any, loss: list[str], *, top: int = 1, threads: int | None = None
) -> dict[str, Best]: ...


def best(orders: Orders, candidates: Any, loss: Any, *, top: int = 1, threads: int | None = None) -> Any:
    """Exactly the `top` candidates with the lowest loss. Of equal ones, the lowest index comes first.

    For a list of losses it gives a result for each, by name, and reads a stream once for all of them.
    """
    given, _ = in_order_of_names(orders, candidates)
    is_list = isinstance(loss, list | tuple)
    losses, top = list(map(parse_loss, loss if is_list else [loss])), min(positive_count(top, "top"), len(given))
    if top == 0:
        raise ValueError("there are no candidates to choose from")
    results = {}
    for alike in _alike(orders, losses):
        seen, sets = narrowed_if_it_pays(orders, given, *alike)
        unpruned = [each for each in alike if not pruning_pays(seen, sets, each, top)]
        if len(unpruned) < len(alike):
            seen = seen.for_many_passes(threads)
        scores = dict(zip(unpruned, score_each(seen, sets, unpruned, threads), strict=True))
        for each in alike:
            indices = np.arange(len(sets)) if each in scores else contenders(seen, sets, each, top, threads)
            found = scores[each] if each in scores else score(seen, sets[indices], each, threads)
            indices, found = _ranked(seen, sets, each, indices, found, top, threads)
            winners = tuple(Weights.of(orders.schema, one) for one in orders.schema.in_slots(given.table(indices)))
            results[each.name] = Best(each.name, indices, found, winners)
    return {each.name: results[each.name] for each in losses} if is_list else results[loss]


def _alike(orders: Orders, losses: list[Loss]) -> list[list[Loss]]:
    """Groups of losses that can see the orders narrowed in one way. A stream's losses share a pass if they can."""
    groups: dict[Any, list[Loss]] = {}
    for loss in losses:
        is_shared = not orders.schema.categories or (orders.pass_cost and not loss.relative)
        groups.setdefault(None if is_shared else loss, []).append(loss)
    return list(groups.values())


def _ranked(
    orders: Orders, sets: Floats, loss: Loss, indices: Ints, scores: Floats, top: int, threads: int | None
) -> tuple[Ints, Floats]:
    """The `top` of the sets at the ascending `indices`, given their scores; and their scores."""
    near = scores <= np.partition(scores, top - 1)[top - 1] * (1 + 1e-12)
    indices, scores = indices[near], scores[near]
    if loss.is_squares and 1 < len(scores) <= _MOST_RESCORED:
        in_order = np.sort(scores)
        if (in_order[1:] <= in_order[:-1] * (1 + 1e-12)).any():
            # The factor's roots break ties that are exact in the data; the tile keeps them.
            (scores,) = by_routes(orders, sets[indices], [loss], [plain_route(orders, sets[indices], loss)], threads)
    order = np.argsort(scores, kind="stable")[:top]
    if scores[order[-1]] == np.inf:
        raise ValueError(f"{loss.name!r} overflows for these candidates, so they cannot be ranked")
    return indices[order], scores[order]

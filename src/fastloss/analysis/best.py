"""The top few of many sets, without scoring the ones that cannot win."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from ..data.candidates import as_sets
from ..data.orders import Orders
from ..data.weights import Weights
from ..engine.block import Floats, Ints
from ..engine.threads import positive_count
from ..losses import Loss, parse_loss
from ..scoring.pruning import contenders, pruning_pays
from ..scoring.routes import by_routes, score, score_each
from ..scoring.tile import tile_route
from ..show.text import number, table

_MOST_RESCORED = 256


@dataclass(frozen=True, eq=False, repr=False)
class Best:
    """The winners' positions among the candidates, their losses and their weights, best first."""

    loss_name: str
    indices: Ints
    losses: Floats
    weights: tuple[Weights, ...]

    def __repr__(self) -> str:
        rows = zip(self.indices, self.losses, self.weights, strict=True)
        return table(
            ["candidate", self.loss_name, *self.weights[0].names],
            ([str(index), number(loss), *map(number, each.values())] for index, loss, each in rows),
        )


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
    sets, _ = as_sets(orders, candidates)
    is_list = isinstance(loss, list | tuple)
    losses, top = list(map(parse_loss, loss if is_list else [loss])), min(positive_count(top, "top"), len(sets))
    if top == 0:
        raise ValueError("there are no candidates to choose from")
    unpruned = [each for each in losses if not pruning_pays(orders, sets, each, top)]
    scores = dict(zip(unpruned, score_each(orders, sets, unpruned, threads), strict=True))
    results = {}
    for each in losses:
        indices = np.arange(len(sets)) if each in scores else contenders(orders, sets, each, top, threads)
        found = scores[each] if each in scores else score(orders, sets[indices], each, threads)
        results[each.name] = _ranked(orders, sets, each, indices, found, top, threads)
    return results if is_list else results[loss]


def _ranked(
    orders: Orders, sets: Floats, loss: Loss, indices: Ints, scores: Floats, top: int, threads: int | None
) -> Best:
    """The `top` of the sets at the ascending `indices`, given their scores."""
    near = scores <= np.partition(scores, top - 1)[top - 1] * (1 + 1e-12)
    indices, scores = indices[near], scores[near]
    if loss.is_squares and 1 < len(scores) <= _MOST_RESCORED:
        in_order = np.sort(scores)
        if (in_order[1:] <= in_order[:-1] * (1 + 1e-12)).any():
            # The factor's roots break ties that are exact in the data; the tile keeps them.
            (scores,) = by_routes(orders, sets[indices], [loss], [tile_route(sets[indices], loss)], threads)
    order = np.argsort(scores, kind="stable")[:top]
    if scores[order[-1]] == np.inf:
        raise ValueError(f"{loss.name!r} overflows for these candidates, so they cannot be ranked")
    winners = tuple(Weights.of(orders.schema, each) for each in sets[indices[order]])
    return Best(loss.name, indices[order], scores[order], winners)

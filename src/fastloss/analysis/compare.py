"""Which of two sides is better, and whether the gap is noise."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..data.candidates import check_range
from ..data.groups import grouping, labels_of
from ..data.orders import Orders
from ..data.sides import as_pair
from ..data.weights import Weights
from ..losses import Loss, parse_loss
from ..scoring.clusters import FEWEST_FOR_STRETCHES, Clustering
from ..scoring.paired import Paired, paired_means, paired_operation
from .comparison import Comparison

_ALWAYS = ("mse", "mae", "max")


def compare(
    orders: Orders,
    a: Any,
    b: Any,
    losses: str | Sequence[str] = (),
    by: str | None = None,
    cluster: str | None = None,
    *,
    names: Sequence[str] | None = None,
    threads: int | None = None,
) -> Comparison:
    """Score two sides by MSE, MAE, the largest miss and any more `losses`, in one pass.

    A side is a set of weights, or the name of a column of predictions. The verdict rests on `losses`, or else on MSE
    and MAE. `by` also compares within each group, and `cluster` names the groups whose orders may resemble each other.
    """
    sets, names = as_pair(orders, a, b), _names(a, b, names)
    asked = tuple(dict.fromkeys([losses] if isinstance(losses, str) else losses))
    parsed = [parse_loss(name) for name in dict.fromkeys([*_ALWAYS, *asked])]
    split, clusters = (None if name is None else grouping(orders, name) for name in (by, cluster))
    ways = [Clustering(None, clusters), *([Clustering(split, clusters)] if split else [])]
    sums = orders.scan([paired_operation(orders, sets, parsed, way) for way in ways], threads)
    check_range(orders, sets)
    overall, *grouped = (paired_means(orders, parsed, *each) for each in zip(ways, sums, strict=True))

    common: dict[str, Any] = {side: Weights.of(orders.schema, one) for side, one in zip("ab", sets, strict=True)}
    common |= {"names": names, "judged_by": asked or _ALWAYS[:2], "orders": orders}
    common |= {"by": split and split.name, "cluster": clusters and clusters.name}
    by_group: Mapping[str, Comparison] = {}
    if split:
        labels = map(labels_of(orders, split.name).__getitem__, grouped[0].codes.tolist())
        by_group = _ByGroup(labels, _Judged(grouped[0], parsed, bool(clusters)), common)
    return Comparison(**common, **_Judged(overall, parsed, bool(clusters)).fields(0), by_group=by_group)


def _names(a: Any, b: Any, given: Sequence[str] | None) -> Sequence[str]:
    if given is None:
        own = (a if isinstance(a, str) else "A", b if isinstance(b, str) else "B")
        return own if own[0] != own[1] else ("A", "B")
    if isinstance(given, str) or len(names := tuple(map(str, given))) != 2 or names[0] == names[1]:
        raise ValueError(f"the sides need two different names, such as new and old, not {given!r}")
    return names


class _Judged:
    """Each group's winners, and whether they are clear."""

    def __init__(self, found: Paired, losses: list[Loss], is_clustered: bool) -> None:
        self._found, self._is_clustered = found, is_clustered
        self._names = [loss.name for loss in losses]
        self._with_errors = [(at, loss.name) for at, loss in enumerate(losses) if loss.is_mean and not loss.root]
        self._errors = found.cluster_errors if is_clustered else found.row_errors
        self._by_stretch = (found.rows >= FEWEST_FOR_STRETCHES) & (not is_clustered)
        noise = np.where(self._by_stretch[:, None], np.maximum(self._errors, found.cluster_errors), self._errors)

        all_tie = np.outer(found.wins.sum(axis=1) == 0, [loss.is_symmetric and loss.is_convex for loss in losses])
        level = (np.abs(found.difference) <= 1e-14 * found.losses[..., 0]) | all_tie
        self._winners = np.array([None, "a", "b"])[~level * (1 + (found.difference > 0))]
        # A root is as clear as the mean under it. The largest miss is one order's, so it never is.
        tested = [self._names.index("mse") if loss.root else at for at, loss in enumerate(losses)]
        self._clear = (np.abs(found.difference) / 2 > noise)[:, tested] & ~level & [loss.is_mean for loss in losses]

    def fields(self, group: int) -> dict[str, Any]:
        """Of its comparison."""
        found, names = self._found, self._names
        wins_a, wins_b = found.wins[group].tolist()
        own, others = self._errors[group].tolist(), found.cluster_errors[group].tolist()
        return {
            "wins_a": wins_a,
            "wins_b": wins_b,
            "ties": int(found.rows[group]) - wins_a - wins_b,
            "bias": tuple(found.bias[group].tolist()),
            "losses": dict(zip(names, map(tuple, found.losses[group].tolist()), strict=True)),
            "difference": dict(zip(names, found.difference[group].tolist(), strict=True)),
            "stderr": {name: own[at] for at, name in self._with_errors},
            "stretch_stderr": {name: others[at] for at, name in self._with_errors} if self._by_stretch[group] else {},
            "winners": dict(zip(names, self._winners[group].tolist(), strict=True)),
            "clear": dict(zip(names, self._clear[group].tolist(), strict=True)),
            "clusters": int(found.clusters[group]) if self._is_clustered else None,
        }


class _ByGroup(Mapping[str, Comparison]):
    """A group's comparison is made when it is first asked for: making thousands takes longer than the pass."""

    def __init__(self, labels: Iterable[str], judged: _Judged, common: dict[str, Any]) -> None:
        self._places, self._judged, self._common = {label: at for at, label in enumerate(labels)}, judged, common
        self._made: dict[str, Comparison] = {}

    def __getitem__(self, label: str) -> Comparison:
        if label not in self._made:
            self._made[label] = Comparison(**self._common, **self._judged.fields(self._places[label]), group=label)
        return self._made[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __repr__(self) -> str:
        return repr(dict(self))

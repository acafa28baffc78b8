"""`audit`, and `compare` by group. Both sides have their table in memory, in their own layout."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import fastloss as fl

from . import category_peers as peers
from .conftest import duration, least_time

WEIGHTS = {"a": 1.5, "b": 0.5, "c": 1.0, "intercept": 8.0}


@cache
def table(rows, zones):
    return peers.zones(rows, zones).assign(w=np.random.default_rng(0).uniform(0.5, 2, rows))


def audit_polars(orders, by, is_weighted):
    """It leaves out the early share, and the rounding of ties."""
    r, w = pl.col("r"), pl.col("w")
    miss = sum(WEIGHTS[name] * pl.col(name) for name in "abc") + WEIGHTS["intercept"] - pl.col("y")
    terms = {"bias": r, "mae": r.abs(), "mse": r * r, "late": r < 0}
    means = {name: (w * each).sum() / w.sum() if is_weighted else each.mean() for name, each in terms.items()}
    misses = orders.select(*filter(None, [by, is_weighted and "w"]), r=miss)
    query = misses.group_by(by).agg(rows=pl.len(), **means) if by else misses.select(rows=pl.len(), **means)
    return {
        f"polars, {engine}": lambda engine=engine: query.collect(engine=engine) for engine in ("streaming", "in-memory")
    }


def same_groups(ours, theirs):
    theirs = theirs.to_pandas()
    theirs = theirs.set_index(theirs[ours.by].astype(str)).loc[list(ours.groups)] if ours.by else theirs
    columns = ["rows", "bias", "mae", "mse", "late"]
    np.testing.assert_allclose(ours.to_frame()[columns], theirs[columns], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("rows", "zones", "by", "is_weighted"),
    [
        (10**7, 300, "zone", False),
        (10**7, 300, "zone", True),
        (10**7, 300, "hour", False),
        (10**7, 300, None, False),
        (10**7, 100_000, "zone", False),
        (10**5, 300, "zone", False),
        (1000, 300, "hour", False),
    ],
)
def test_audit(race, rows, zones, by, is_weighted):
    frame = table(rows, zones)
    orders = fl.read(frame, "y", list("abc"), groups=[by] if by else [], sample_weight="w" if is_weighted else None)
    job = f"audit, {rows:,} rows{', weighted' * is_weighted}, groups: {frame[by].nunique() if by else 1:,}"
    race(
        job,
        lambda: fl.audit(orders, WEIGHTS, by),
        audit_polars(pl.from_pandas(frame).lazy(), by, is_weighted),
        same_groups,
    )


def test_audit_of_a_stream(race, tmp_path):
    table(10**7, 300).to_parquet(path := tmp_path / "orders.parquet")
    orders, rivals = (
        fl.stream(path, "y", list("abc"), groups=["zone"]),
        audit_polars(pl.scan_parquet(path), "zone", False),
    )
    race(
        "audit of a stream, 10,000,000 rows, 300 groups", lambda: fl.audit(orders, WEIGHTS, "zone"), rivals, same_groups
    )


def test_compare_by_group(report):
    orders, other = fl.read(table(10**7, 300), "y", list("abc"), groups=["zone", "hour"]), WEIGHTS | {"a": 1.4}
    times = []
    for options in ({}, {"cluster": "hour"}, {"by": "zone"}, {"by": "zone", "cluster": "hour"}):
        seconds = least_time(lambda options=options: fl.compare(orders, WEIGHTS, other, **options))[1]
        times.append(f"{' and '.join(options) or 'plain'} {duration(seconds)}")
    report(f"compare, 10,000,000 rows, 300 zones, 24 scattered clusters: {', '.join(times)}")

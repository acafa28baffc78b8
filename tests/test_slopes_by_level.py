"""Awkward slopes by level, against the same table with a column for each. Ordinary ones are in test_categories.py."""

import itertools
from unittest import mock

import numpy as np
import pytest
from pytest import approx

import fastloss as fl
from fastloss.solvers import certificate, levels
from fastloss.solvers.dual import Dual, Proposal

from . import coded, forcing
from .examples import CONVEX, around, deliveries
from .test_categories import assert_same_fit, both, twins_of, zones_with_slopes

SOME = ["mse", "quantile:0.8", "huber:2", "early:2+late:3", "max"]


def awkward(kind, rows=6000, weighted=False, seed=0):
    (X, y, _), rng = deliveries(rows, 2, seed), np.random.default_rng(seed)
    zone, hour, km = coded.draw_category("zipf", 30, rows, rng), rng.integers(6, size=rows), rng.gamma(2, 2, rows)
    y = y + rng.normal(0, 2, 30)[zone] + rng.normal(0, 1, 30)[zone] * km
    zones, hours, seconds, rare = (30, zone), (6, hour), 1.7e9 + (1e4 * km).round(), np.minimum(zone, 5)
    rare[:60] = 6 + np.sqrt(np.arange(60) * 10).astype(int)
    categories, slopes = {
        "huge": ([zones], [(*zones, km * 1e200)]),
        "tiny": ([hours], [(*zones, km * -1e-200)]),
        "of all magnitudes": ([zones], [(*zones, km * 10.0 ** (8 * zone - 100))]),
        "zero in some levels": ([zones], [(*zones, km * (zone % 3 > 0))]),
        "zero everywhere": ([hours], [(*zones, 0 * km)]),
        "mostly zero": ([zones], [(*zones, km * (rng.random(rows) < 0.02))]),
        "constant in some levels": ([zones], [(*zones, np.where(zone % 4, km, 0.1 * zone + 0.3))]),
        "constant, beside the intercept": ([], [(*zones, 0.1 * zone + 0.3)]),
        "constant, beside another category": ([hours], [(*zones, 0.1 * zone + 0.3)]),
        "levels of a row or two": ([(31, rare)], [(31, rare, km)]),
        "timestamps": ([zones], [(*zones, seconds)]),
        "timestamps, beside another category": ([hours], [(*zones, seconds)]),
        "timestamps, by region": ([zones], [(5, zone % 5, seconds)]),
        "one number by two categories": ([zones, hours], [(*zones, km), (*hours, km)]),
        "nested": ([hours], [(*zones, km), (5, zone % 5, km)]),
        "near copies": ([zones], [(*zones, km), (*zones, km * (1 + 1e-7 * rng.normal(size=rows)))]),
        "a multiple of a feature": ([zones], [(*zones, 3 * X[:, 0])]),
        "a sentinel": ([zones], [(*zones, np.where(np.arange(rows) % 997, km, 99_999))]),
    }[kind]
    return twins_of(X, categories, y, rng.lognormal(0, 2, rows) if weighted else None, slopes=slopes)


KINDS = ["huge", "tiny", "of all magnitudes", "zero in some levels", "zero everywhere", "mostly zero", "nested"]
KINDS += ["constant in some levels", "constant, beside the intercept", "constant, beside another category"]
KINDS += ["timestamps", "timestamps, beside another category", "timestamps, by region", "levels of a row or two"]
KINDS += ["one number by two categories", "near copies", "a multiple of a feature", "a sentinel"]


@pytest.mark.parametrize("loss", SOME)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_fit(kind, weighted, loss):
    ours, theirs = both(twins := awkward(kind, weighted=weighted), lambda orders: fl.fit(orders, loss))
    assert abs(ours.loss - theirs.loss) <= ours.gap + theirs.gap
    assert ours.loss == approx(fl.evaluate(twins.columns, dict(ours.weights), loss), abs=ours.gap)
    assert ours.gap <= 100 * theirs.gap
    assert ours.undetermined == theirs.undetermined


@pytest.mark.parametrize("kind", ["timestamps", "timestamps, by region", "one number by two categories", "nested"])
def test_levels_that_need_no_column_of_numbers_get_none(kind):
    with mock.patch.object(levels.Levels, "hand_over", side_effect=AssertionError):
        fl.fit(awkward(kind).codes, "mae")


@pytest.fixture(scope="module")
def large():
    return zones_with_slopes(60_000, False, True)


@pytest.mark.parametrize(
    ("way", "loss"),
    [
        ("tame", "expectile:0.9"),
        *itertools.product(["tame", "guarded"], ["mae", "quantile:0.9", "huber:5", "early:2+late:3"]),
    ],
)
def test_each_way_finishes_by_itself(large, way, loss):
    with forcing.only(way):
        found = fl.fit(large.codes, loss)
    assert found.loss == approx(fl.fit(large.columns, loss).loss, rel=1e-12)


@pytest.mark.parametrize("loss", CONVEX)
def test_the_routes_of_a_stream(loss, monkeypatch):
    monkeypatch.setattr(levels, "_MOST_PAIRS", 0)
    twins = zones_with_slopes(12_000, True, True)
    with forcing.small_blocks(1600):
        assert_same_fit(twins._replace(codes=coded.unheld(twins.codes)), loss)


@pytest.mark.parametrize("loss", SOME)
@pytest.mark.parametrize("frozen", ["c0=1", "c1=1", "c0", "c1", "c", "x", "intercept", "c0=2 c1=1 c2=1"])
def test_fit_with_frozen_weights(loss, frozen):
    twins = zones_with_slopes(5000, False, True)
    fixed = {name: 1.5 for name in twins.codes.names if name.startswith(tuple(frozen.split()))}
    assert fixed.items() <= assert_same_fit(twins, loss, fixed=fixed).weights.items()


def test_small_tables_give_round_answers():
    km, zone = np.array([1.0, 2, 3, 4, 1, 2, 5]), np.array([0, 0, 0, 0, 1, 1, 1])
    orders = coded.with_slopes(km[:, None], [(2, zone)], [(2, zone, km)], np.array([5, 8, 40, 14, 5, 6, 9]))
    assert list(fl.fit(orders, "mae").weights.values()) == [3, 2, -2, 2]


@pytest.mark.parametrize("loss", ["rmse", "max", "mae"])
@pytest.mark.parametrize("unit", [1, 1e-200])
def test_slopes_where_every_miss_is_zero(loss, unit):
    slopes = [
        (4, np.array([0, 1, 1, 2, 1]), unit * np.array([2, -3, 0.5, 0, 1])),
        (1, np.zeros(5, int), np.arange(2, 7)),
    ]
    twins = twins_of(np.arange(5.0)[:, None], [], np.zeros(5), slopes=slopes)
    ours, theirs = both(twins, lambda orders: fl.slope(orders, np.zeros(7), loss))
    assert (*ours.left, *ours.right) == approx((*theirs.left, *theirs.right), rel=1e-14, abs=0)


def test_frozen_slopes_that_cancel_still_round_the_miss_at_a_step():
    zone, big = np.arange(64) % 2, np.full(64, 1e9)
    orders = coded.with_slopes(np.zeros((64, 1)), [], [(2, zone, big), (2, zone, -big)], np.full(64, -5 - 1e-7))
    sets = fl.grid(orders, [0, 1, 1, 1, 1, 0], {"x0": np.arange(40)})
    assert (
        fl.evaluate(orders, sets, "outside:5,5").tolist()
        == [fl.evaluate(orders, sets[0], "outside:5,5")] * 40
        == [0] * 40
    )


def test_the_certificate_holds_a_level_of_small_scales_to_its_own_size():
    orders = coded.with_slopes(np.empty((2, 0)), [], [(2, np.arange(2), np.array([1e-20, 1]))], np.ones(2), None, False)
    weights, loss = np.array([0.0, 1, 0]), fl.losses.parse_loss("max")
    proposal = Proposal(weights, Dual(weights, ids=np.arange(1), multipliers=-np.ones((1, 1))))
    assert certificate.certify(orders, loss, np.arange(2), proposal, np.inf, 1).gap is None


def test_a_hundred_thousand_slopes():
    ids, rng = np.arange(300_000) % 100_000, np.random.default_rng(0)
    km, truth = rng.choice([-1, 1], len(ids)) * rng.uniform(1, 2, len(ids)), rng.normal(size=100_000)
    y = km * truth[ids] + 7 + 50 * (np.arange(len(ids)) < 100_000) * np.sign(rng.normal(size=len(ids)))
    km[:100_000] /= 10  # so that the two rows on the line outweigh the third
    orders = coded.with_slopes(np.empty((len(ids), 0)), [], [(100_000, ids, km)], y)
    assert np.asarray(fl.fit(orders, "mae").weights) == approx([*truth, 7], abs=1e-9)
    sets = around(np.append(truth, 7), 33, 1)
    assert fl.evaluate(orders, sets, "mae") == approx(
        np.abs(sets[:, ids] * km + sets[:, -1:] - y).mean(axis=1), rel=1e-12
    )

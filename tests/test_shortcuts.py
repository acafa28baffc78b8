"""Each shortcut, forced on small tables and held to exact fractions."""

from unittest import mock

import numpy as np
import pytest

import fastloss as fl
from fastloss import kernel
from fastloss.data.relative import seen_by
from fastloss.losses import parse_loss
from fastloss.scoring import boxes, pruning

from . import forcing
from .exact import assert_promised, score_range
from .examples import CONVEX, LOSSES, SHAPES, around, awkward, deliveries, divisible

FOLDED = [name for name in LOSSES if not parse_loss(name).is_squares]


def table(shape, loss, rows=90, features=3):
    rng = np.random.default_rng(SHAPES.index(shape))
    X, y, weights = awkward(shape, rows, features, rng)
    steps = 1 / np.append(np.maximum(np.median(abs(X), axis=0), 1), 1)
    moves = np.vstack([np.zeros(features + 1), rng.integers(-8, 9, (400, features + 1)) / 16])
    return X, divisible(y, loss), weights + moves * steps, rng.integers(0, 4, rows) + (np.arange(rows) == 0)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", SHAPES)
def test_forced_scores_keep_the_promise(build, shape, loss):
    X, y, sets, importance = table(shape, loss)
    for sample_weight in (None, importance):
        orders = fl.Dataset(X, y, sample_weight=sample_weight)
        plain = fl.evaluate(orders, sets, loss)
        with forcing.shortcuts(), forcing.small_blocks():
            scores = fl.evaluate(orders, np.vstack([sets, sets[::-1]]), loss)
        assert (scores >= 0).all()
        assert scores[: len(sets)].tolist() == scores[len(sets) :][::-1].tolist()
        for k in {0, (abs(scores[: len(sets)] - plain) / (plain + 1e-300)).argmax()}:
            assert_promised(scores[k], X, y, sets[k], loss, sample_weight)


@pytest.mark.parametrize("loss", FOLDED)
@pytest.mark.parametrize("shape", ["plain", "ties", "timestamps", "heavy"])
def test_those_tables_really_fold(shape, loss):
    X, y, sets, _ = table(shape, loss)
    with forcing.shortcuts():
        assert boxes.box_route(seen_by(parse_loss(loss), fl.Dataset(X, y)), sets, parse_loss(loss)) is not None


@pytest.mark.parametrize("loss", FOLDED)
def test_a_perfect_set_scores_zero_beside_far_ones(build, loss):
    X = np.random.default_rng(0).integers(0, 9, (300, 2))
    sets = np.vstack([[2, 3, 1], around(np.array([2e6, 3e6, 1e6]), 500, 1e6)])
    with forcing.shortcuts():
        assert fl.evaluate(fl.Dataset(X, X @ [2, 3] + 1), sets, loss)[0] == 0


@pytest.mark.parametrize("loss", FOLDED)
@pytest.mark.parametrize("moving", [[0], [3, 12], [2, 5]])
def test_frozen_weights_move_into_the_target(build, loss, moving):
    X, y, weights = deliveries(200, 12)
    sets = np.tile(weights, (600, 1))
    sets[:, moving] = around(weights[moving], 600, 0.5)
    orders = fl.Dataset(X, y, sample_weight=X[:, 1])
    plain = fl.evaluate(orders, sets, loss)
    with forcing.shortcuts():
        np.testing.assert_allclose(fl.evaluate(orders, sets, loss), plain, rtol=1e-12)


@pytest.mark.parametrize("loss", LOSSES)
def test_routes_taken_unforced_agree_with_the_tile(loss):
    X, y, weights = deliveries(20_000)
    orders, sets = fl.Dataset(X, y), around(weights, 9000, 0.3)
    sets[5000:] = sets[0]
    scores = fl.evaluate(orders, sets, loss)
    assert len(set(scores[5000:])) == 1
    np.testing.assert_allclose(scores[::100], [fl.evaluate(orders, each, loss) for each in sets[::100]], rtol=1e-12)


def test_the_factor_is_stable_where_the_gram_formula_is_not(build):
    rng = np.random.default_rng(0)
    x = 1.6e12 + 60_000.0 * np.arange(1500)
    y = 1e-3 * (x - 1.6e12) + rng.normal(size=len(x))
    with forcing.shortcuts():
        score = fl.evaluate(fl.Dataset(x, y), [1e-3, -1.6e9], "mse")
    assert_promised(score, x[:, None], y, [1e-3, -1.6e9], "mse")
    assert score == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("features", [5, 40, 170])
def test_the_factor_with_fewer_rows_than_weights_and_wide_merges(build, features):
    for rows in (3, 400):
        X, y, weights = deliveries(rows, features)
        orders, sets = fl.Dataset(X, y), around(weights, 5, 1)
        plain = fl.evaluate(orders, sets, "mse")
        with forcing.shortcuts(), forcing.small_blocks(192):
            np.testing.assert_allclose(fl.evaluate(orders, sets, "mse"), plain, rtol=1e-12)


def test_a_dataset_makes_its_factor_once_and_bits_do_not_depend_on_it():
    X, y, weights = deliveries(20_000)
    orders, sets = fl.Dataset(X, y), around(weights, 500, 1)
    one, many = fl.evaluate(orders, weights, "mse"), fl.evaluate(orders, sets, "mse")
    with mock.patch.object(kernel.active, "factor", side_effect=AssertionError):
        assert fl.evaluate(orders, sets, "mse").tolist() == many.tolist()
    assert fl.evaluate(orders, weights, "mse") == one


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", SHAPES)
def test_best_is_the_true_top(build, shape, loss):
    X, y, sets, importance = table(shape, loss, rows=40)
    orders = fl.Dataset(X, y, sample_weight=importance)
    scores = fl.evaluate(orders, sets, loss)
    with forcing.shortcuts():
        found = fl.best(orders, sets, loss, top=4)
    np.testing.assert_array_equal(np.asarray(found.weights), sets[found.indices])
    for index, expected in zip(found.indices, np.argsort(scores, kind="stable")[:4], strict=True):
        if index != expected:  # then only rounding may tell them apart
            ours, theirs = (score_range(X, y, sets[k], loss, importance) for k in (index, expected))
            assert ours[0] <= theirs[1]


@pytest.mark.parametrize("loss", [name for name in CONVEX if name in FOLDED])
def test_planes_rule_out_most_sets(loss):
    X, y, weights = deliveries(5000)
    orders, sets = fl.Dataset(X, y), around(weights, 20_000, 1)
    left = pruning.contenders(orders, sets, parse_loss(loss), 3, None)
    assert len(left) < 2000
    assert set(np.argsort(fl.evaluate(orders, sets, loss))[:3]) <= set(left)


def test_favourites_spare_most_passes():
    X, y, weights = deliveries(200_000)
    with mock.patch.object(pruning, "tangents", wraps=pruning.tangents) as passes:
        fl.best(fl.Dataset(X, y), around(weights, 50_000, 1), "mae")
    assert 0 < passes.call_count < 8


def test_a_misleading_sample_does_not_change_the_winner():
    X, y, weights = deliveries(20_000)
    orders, sets = fl.Dataset(X, y), around(weights, 20_000, 1)
    with mock.patch.object(fl.Dataset, "preview", lambda _, count: fl.Dataset(X[:count], -y[:count]).block):
        found = fl.best(orders, sets, "mae", top=3)
    assert found.indices.tolist() == np.argsort(fl.evaluate(orders, sets, "mae"))[:3].tolist()


@pytest.mark.parametrize("loss", LOSSES)
def test_ties_go_to_the_lowest_index(build, loss):
    orders = fl.Dataset(None, [-3, 3] * 50)
    sets = np.array([[40 + k] for k in range(300)] + [[-30], [30], [-30], [30]], float)[::-1]
    scores = [fl.reference.evaluate([[]] * 100, [-3, 3] * 50, each, loss) for each in sets]
    with forcing.shortcuts():
        assert fl.best(orders, sets, loss, top=3).indices.tolist() == np.argsort(scores, kind="stable")[:3].tolist()


def test_best_of_few_or_none(five):
    assert fl.best(five, np.eye(4), "mae", top=9).indices.tolist() == [2, 0, 1, 3]
    with pytest.raises(ValueError, match="no candidates"):
        fl.best(five, np.empty((0, 4)), "mae")
    with pytest.raises(ValueError, match="top must be at least 1"):
        fl.best(five, np.eye(4), "mae", top=0)


def test_a_small_table_gives_the_threads_several_subtrees():
    X, y, weights = deliveries(8192)
    route = boxes.box_route(fl.Dataset(X, y), around(weights, 5000, 0.02), parse_loss("mae"))
    assert len(route.operations) >= 2

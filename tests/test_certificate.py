"""The certificate against proposals that are wrong, and the tables on which fits were once wrong or refused."""

import os
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx
from threadpoolctl import threadpool_info, threadpool_limits

import fastloss as fl
from fastloss.engine.block import Block
from fastloss.losses import FAMILIES, Family, Kind, Segment, Term, parse_loss
from fastloss.solvers import minimise
from fastloss.solvers.basis import Basis
from fastloss.solvers.certificate import BoundAboveLoss, certify
from fastloss.solvers.dual import Dual, Proposal
from fastloss.solvers.interior import EXACT, Program, Solver, Units
from fastloss.solvers.problem import Problem

from .examples import TWO_SIDED, around, deliveries
from .rivals import rival_weights

FREE = np.arange(4)


def accepted_proposal(orders, loss, monkeypatch):
    """The problem's orders and the proposal that `fit` ends on."""
    calls = []
    monkeypatch.setattr(minimise, "certify", lambda *given: calls.append(given) or certify(*given))
    fl.fit(orders, loss)
    return calls[-1][0], calls[-1][3]


def gap_of(orders, loss, proposal, free=FREE, seen=np.inf):
    return certify(orders, parse_loss(loss), free, proposal, seen, None).gap


@pytest.mark.parametrize("loss", TWO_SIDED)
@pytest.mark.parametrize("rows", [300, 30_000])
def test_only_the_minimum_is_accepted(build, loss, rows, monkeypatch):
    orders, proposal = accepted_proposal(fl.Dataset(*deliveries(rows)[:2]), loss, monkeypatch)
    assert gap_of(orders, loss, proposal) is not None
    for column in FREE:
        off = proposal.weights + 1e-4 * (column == FREE)
        assert gap_of(orders, loss, proposal._replace(weights=off)) is None  # the dual is right, the weights are not
        assert gap_of(orders, loss, Proposal(off, Dual(off))) is None  # the lines touch, but do not balance


@pytest.mark.parametrize("loss", TWO_SIDED)
def test_a_minimum_over_some_weights_is_not_one_over_all(loss, monkeypatch):
    orders, calls = fl.Dataset(*deliveries(300)[:2]), []
    monkeypatch.setattr(minimise, "certify", lambda *given: calls.append(given) or certify(*given))
    fl.fit(orders, loss, fixed={"x1": 0})
    seen, _, free, proposal, *_ = calls[-1]
    assert gap_of(seen, loss, proposal, free) is not None
    assert gap_of(seen, loss, proposal) is None


def test_multipliers_are_held_to_their_ranges():
    # At 0 the misses are 0, -1 and -2. Only a multiplier of 2 on the first row would balance them.
    orders, zero = fl.Dataset(None, [0, 1, 2]), np.zeros(1)
    forged = Dual(zero, ids=np.array([0]), multipliers=np.array([[2.0]]))
    assert gap_of(orders, "mae", Proposal(zero, forged), np.arange(1)) is None


def test_multipliers_of_rows_that_are_not_there_count_for_nothing():
    orders, one = fl.Dataset(None, [1, np.nan, 1, 5, 6, 7], missing="drop"), np.ones(1)
    forged = Dual(one, ids=np.array([0, 1, 2, 99]), multipliers=np.ones((4, 1)))
    assert gap_of(orders, "mae", Proposal(one, forged), np.arange(1)) is None


def test_a_weightless_level_does_not_excuse_an_absurd_weight():
    orders = fl.Dataset([0, 0, 0, 1], [1, 2, 3, 5], sample_weight=[1, 1, 1, 1e-22])
    for weight, is_proved in [(4.0, True), (1e14, False)]:
        weights = np.array([weight, 2])
        dual = Dual(weights, ids=np.array([1]), multipliers=np.zeros((1, 1)))
        assert (gap_of(orders, "mae", Proposal(weights, dual), np.arange(2)) is not None) == is_proved


def test_a_bound_above_a_known_loss_is_a_fault(monkeypatch):
    orders, proposal = accepted_proposal(fl.Dataset(*deliveries(300)[:2]), "mae", monkeypatch)
    with pytest.raises(BoundAboveLoss):
        gap_of(orders, "mae", proposal, seen=0.999 * fl.evaluate(orders, proposal.weights, "mae"))


def test_a_column_that_the_solver_leaves_out_is_still_checked(monkeypatch):
    monkeypatch.setattr("fastloss.solvers.problem.independent", lambda scaled: (np.arange(3), np.arange(0)))
    orders = fl.Dataset(*deliveries(300)[:2])
    assert len(Problem(orders, np.zeros(4), FREE, parse_loss("mae"), None).columns) == 3
    for loss in ("mse", "mae", "huber:1", "max"):
        with pytest.raises(ValueError, match="could not reach"):
            fl.fit(orders, loss)


def test_the_interior_point_method_takes_a_bound_as_one_more_row():
    X, y, _ = deliveries(500)
    orders, loss = fl.Dataset(X, y), parse_loss("mae")
    limit = fl.fit(orders, "mae").weights["x1"] - 0.5
    problem = Problem(orders, np.zeros(4), FREE, loss, None)
    # The intercept's column is written out, so that the bound's row can do without it.
    rows = Block.from_rows(np.vstack([np.column_stack([X, np.ones(500), y]), [0, 1, 0, 0, limit]]))
    weights = np.stack([rows.padded(np.arange(501) < 500), rows.padded(np.arange(501) == 500)])
    terms, basis = [*loss.terms, Term(Kind.KINK, 0, 0, np.inf)], Basis(np.vstack([problem.basis.dense, np.zeros(4)]))
    program = Program(rows, terms, weights, np.append(problem.least_squares, 0), basis, np.zeros(5))
    solver = Solver(program, Units(2, 2, 1), 0.3, None)
    assert solver.run(EXACT)
    expected = np.asarray(fl.fit(orders, "mae", fixed={"x1": limit}).weights)
    assert (program.anchor + solver.shift)[:4] == approx(expected, rel=1e-9)


def test_a_new_loss_is_one_record(monkeypatch):
    record = Family("insensitive:2", lambda e: ([Segment(e, slope=1)],) * 2, "a width", lambda e: e >= 0)
    monkeypatch.setitem(FAMILIES, "insensitive", record)
    X, y, _ = deliveries(5000)
    orders = fl.Dataset(X, y)
    theirs = fl.evaluate(orders, rival_weights(X, y, "early:2+late:2"), "early:2+late:2")
    assert fl.fit(orders, "insensitive:2").loss == approx(theirs, rel=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_the_largest_miss_with_levels_and_one_faulty_record(seed):
    rng = np.random.default_rng(seed)
    zone, y = rng.integers(0, 24, 20_000), rng.poisson(25, 20_000).astype(float)
    y[777] = 999_999
    result = fl.fit(fl.Dataset(zone[:, None] == np.arange(1, 24), y), "max")
    assert result.loss == approx(np.ptp(y[zone == zone[777]]) / 2, rel=1e-13)


def test_the_largest_miss_with_hundreds_of_levels():
    rng = np.random.default_rng(0)
    zone, y = rng.integers(0, 300, 9000), rng.normal(30, 5, 9000)
    least = max(np.ptp(y[zone == level]) for level in range(300)) / 2
    assert fl.fit(fl.Dataset(zone[:, None] == np.arange(1, 300), y), "max").loss == approx(least, rel=1e-12)


def weighted_medians_loss(level, y, importance):
    total = 0
    for each in np.unique(level):
        order = np.argsort(y[level == each])
        values, shares = y[level == each][order], importance[level == each][order]
        total += shares @ abs(values - values[np.searchsorted(shares.cumsum(), shares.sum() / 2)])
    return total / importance.sum()


@pytest.mark.parametrize("opener", [fl.read, fl.stream])
@pytest.mark.parametrize("kind", ["heavy rows", "recency", "zeros", "three rows"])
def test_tables_of_levels_reach_their_weighted_medians(opener, kind):
    rng, rows = np.random.default_rng(2), 120_000
    level, importance = np.arange(rows) * 12 // rows, np.ones(rows)
    y = (10 + level % 5 + rng.exponential(5, rows)).round()
    if kind == "heavy rows":
        importance[rng.choice(rows, 4)] = 1e6
    elif kind == "recency":
        importance = np.exp(np.linspace(-100, 0, rows))
    elif kind == "zeros":
        y *= rng.random(rows) < 0.1
    else:
        level[rng.choice(rows, 3)] = 12
    orders = opener({"month": level, "y": y, "n": importance}, "y", categorical=["month"], sample_weight="n")
    assert fl.fit(orders, "mae").loss == approx(weighted_medians_loss(level, y, importance), rel=1e-12)


@pytest.mark.parametrize("loss", ["quantile:0.8", "huber:1", "huber:1+100*late"])
@pytest.mark.parametrize("span", [40, 60])
def test_levels_that_only_the_oldest_rows_have_keep_sane_weights(loss, span):
    rng, rows = np.random.default_rng(0), 25_000
    level = np.where(np.arange(rows) < rows // 10, rng.integers(0, 7, rows), rng.integers(0, 4, rows))
    km = rng.gamma(2, 2, rows)
    X, y = (
        np.column_stack([km, level[:, None] == np.arange(1, 7)]),
        (3 * km + level + 3 * rng.standard_t(3, rows)).round(),
    )
    orders = fl.Dataset(X, y, sample_weight=np.exp(np.linspace(-span, 0, rows)))
    result = fl.fit(orders, loss)
    assert abs(np.asarray(result.weights)).max() < 100
    assert result.loss - result.gap <= fl.evaluate(orders, {**result.weights, "x4": 4, "x5": 5, "x6": 6}, loss)


@pytest.mark.parametrize("seed", [0, 7, 9, 18])
def test_a_loss_that_only_light_rows_carry(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.gamma(2, 2, 25_000), rng.poisson(3, 25_000)])
    y = (X @ [3, 1.5] + 8 + 3 * rng.standard_t(3, 25_000)).round()
    orders = fl.Dataset(X, y, sample_weight=np.exp(np.linspace(-60, 0, 25_000)))
    assert fl.fit(orders, "early:50+late:50").loss <= fl.evaluate(orders, [3, 1.5, 8], "early:50+late:50")


@pytest.mark.parametrize("copies", [1, 5000])
def test_a_minimum_on_a_kink_and_the_end_of_a_bend_at_once(build, copies):
    result = fl.fit(fl.Dataset(None, [7, 12, 19, 15, 18, 1] * copies), "huber:2+3*late:1")
    assert (result.weights["intercept"], result.loss) == approx((17, 63.5 / 6), rel=1e-12)


def test_masses_of_ties_are_folded_and_not_kept(monkeypatch):
    X, y, _ = deliveries(400_000)
    y *= np.random.default_rng(0).random(len(y)) < 0.1
    _, proposal = accepted_proposal(fl.stream({"a": X[:, 0], "b": X[:, 1], "y": y}, "y"), "mae", monkeypatch)
    assert proposal.weights.tolist() == [0, 0, 0]
    assert len(proposal.dual.ids) < len(y) / 8


@pytest.mark.parametrize("loss", ["late", "early:3", "late:2+2*late:9"])
@pytest.mark.parametrize("rows", [40, 20_000])
@pytest.mark.parametrize("centre", [0, 0.1, 4])
def test_one_sided_losses_without_an_intercept(loss, rows, centre):
    X, y, _ = deliveries(rows)
    X -= [max(centre, 0.5), centre, centre]
    orders = fl.Dataset(X, y, intercept=False)
    result = fl.fit(orders, loss)
    assert result.loss <= fl.evaluate(orders, around(np.asarray(result.weights), 200, 0.01), loss).min() + 1e-12
    assert result.gap < 1e-11


@pytest.mark.parametrize(
    ("X", "y", "loss", "weights"),
    [
        ([1, 2, 3, 4], [3, 6, 9, 50], "early+late:100+0.1*late", [3, 0]),
        ([0, 1, 2], [1, 6, 7], "max", [3, 2]),
        ([1, 2, 4, 5], [3, 6, 12, 99], "mape", [3, 0]),
        ([1, 2, 3], [9, 4, 7], "late:2", [0, 7]),
    ],
)
def test_small_examples_have_round_answers(build, X, y, loss, weights):
    assert list(fl.fit(fl.Dataset(X, y), loss).weights.values()) == weights


def test_a_minimum_that_is_not_unique_is_taken_at_a_corner(build):
    assert fl.fit(fl.Dataset(None, [10, 20, 40, 70]), "mae").weights["intercept"] in (20, 40)


def test_results_do_not_depend_on_the_threads_of_blas():
    job = """
import numpy as np, fastloss as fl
X = np.random.default_rng(0).random((2000, 260))
orders = fl.Dataset(X, np.sin(X.sum(axis=1) * 99))
print([list(fl.fit(orders, loss).weights.values()) for loss in ("mse", "mae", "huber:0.1", "max")])"""
    runs = (os.environ | {"OMP_NUM_THREADS": count, "OPENBLAS_NUM_THREADS": count} for count in "12")
    one, two = (subprocess.check_output([sys.executable, "-c", job], env=environment) for environment in runs)
    assert one == two


def test_blas_has_one_thread_in_a_fit_and_its_own_count_after(five, monkeypatch):
    def counts():
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    during = []
    monkeypatch.setattr(minimise, "certify", lambda *given: during.append(counts()) or certify(*given))
    with threadpool_limits(2):
        if counts() != {2}:
            pytest.skip("this NumPy has no BLAS of its own with two threads")
        fl.fit(five, "mae", threads=1)
        assert (during, counts()) == ([{1}], {2})


@pytest.mark.parametrize("loss", ["mae", "mse"])
@pytest.mark.parametrize(("weight", "target"), [(1e18, 0), (1e32, 0), (0, 1e18), (0, 1e32)])
def test_a_huge_term_in_a_weightless_row_excuses_no_loss(loss, weight, target):
    orders = fl.Dataset([0] * 20 + [1], [*range(20), target], sample_weight=[1] * 20 + [1e-80])
    weights = np.array([weight, 3.0])
    verdict = certify(orders, parse_loss(loss), np.arange(2), Proposal(weights, Dual(weights)), np.inf, 1, True)
    assert verdict.gap is None

"""Standard errors: against the sandwich in plain NumPy, against R, and by how often their intervals hold the truth."""

import json
import subprocess
from shutil import which

import numpy as np
import pytest
from pytest import approx
from scipy import sparse, stats

import fastloss as fl
from fastloss.engine.blas import single_threaded_blas
from fastloss.inference.student import t_reaches

from .orders import by_pandas, orders_frame, saved_as
from .test_cli import run
from .test_terms import MODELS

FRAME = orders_frame(9000).assign(n=np.random.default_rng(0).gamma(2, 1, 9000), second=1.7e9 + 100 * np.arange(9000))
WEEKS = FRAME.placed.dt.isocalendar().week.to_numpy(int)


def opened(features, source=FRAME, opener=fl.read, **options):
    return opener(source, "minutes", features, categorical=["zone"] * ("zone" in "".join(features)), **options)


@single_threaded_blas()
def sandwich(X, slopes, curvatures, clusters=None):
    """With the corrections of statsmodels' HC1 and its clustered errors."""
    (rows, count), sizes = X.shape, np.abs(X).max(axis=0)
    q, r = np.linalg.qr(X / sizes)
    moves = np.linalg.solve(r, np.linalg.solve(q.T * curvatures @ q, q.T * slopes))
    if clusters is None:
        return np.sqrt(np.square(moves).sum(axis=1) * rows / (rows - count)) / sizes
    sums = np.array([moves[:, clusters == each].sum(axis=1) for each in np.unique(clusters)])
    return np.sqrt(np.square(sums).sum(axis=0) * len(sums) / (len(sums) - 1) * (rows - 1) / (rows - count)) / sizes


@pytest.mark.parametrize(
    "features", [["km", "lights"], ["zone", "second:zone"], ["km:hour(placed)", "hour(placed)"], *MODELS], ids=",".join
)
@pytest.mark.parametrize("loss", ["mse", "rmse", "huber:3", "expectile:0.8"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_smooth_losses_have_the_plain_sandwich(features, loss, is_weighted):
    orders = opened(features, groups=["week(placed)"], sample_weight="n" if is_weighted else None)
    X, masses = by_pandas(FRAME, orders.names), FRAME.n.to_numpy() ** is_weighted
    for cluster in (None, "week(placed)"):
        fit = fl.fit(orders, loss, intervals=0.9, cluster=cluster)
        misses = fl.residuals(orders, fit)
        curvatures = {"huber:3": np.abs(misses) <= 3, "expectile:0.8": np.where(misses < 0, 0.8, 0.2)}.get(loss, 1)
        slopes = misses.clip(-3, 3) if loss == "huber:3" else misses * curvatures
        has_error = [name in fit.stderr for name in orders.names]
        expected = sandwich(X, masses * slopes, masses * curvatures, cluster and WEEKS)[has_error]
        assert list(fit.stderr.values()) == approx(expected, rel=1e-6)
        assert len(fit.no_interval) == len(has_error) - len(expected) <= 2
        (low, high), name = fit.intervals["intercept"], "intercept"
        reach = stats.t.ppf(0.95, 52 if cluster else len(X) - X.shape[1]) * fit.stderr[name]
        assert (fit.weights[name] - low, high - fit.weights[name]) == approx((reach, reach), rel=1e-4)


def test_two_large_categories():
    rng = np.random.default_rng(0)
    frame = {"a": np.arange(30_000) % 2000, "b": rng.integers(600, size=30_000), "y": rng.normal(size=30_000)}
    fit = fl.fit(orders := fl.read(frame, "y", categorical=["a", "b"]), "mse", intervals=0.95)
    rows = np.arange(30_000)
    X = sparse.hstack(
        [*(sparse.csc_array((rows >= 0, (rows, frame[c])), dtype=float)[:, 1:] for c in "ab"), np.ones((30_000, 1))]
    ).tocsr()
    chosen = [0, 1500, 2100, 2598]
    moves = X @ np.linalg.solve((X.T @ X).toarray(), np.eye(2599)[:, chosen]) * fl.residuals(orders, fit)[:, None]
    expected = np.sqrt(np.square(moves).sum(axis=0) * 30_000 / (30_000 - 2599))
    assert [fit.stderr[orders.names[at]] for at in chosen] == approx(expected, rel=1e-8)


@pytest.mark.parametrize("loss", ["mae", "quantile:0.9", "early+4*late+6*late:5", "mape", "0.5*huber:2+mae"])
@pytest.mark.parametrize("kind", ["parquet", "dask"])
def test_a_stream_gives_the_same_errors(loss, kind, tmp_path):
    frame = FRAME.assign(km=FRAME.km + FRAME.n / 100)  # so that the minimum is unique
    for cluster in (None, "week(placed)"):
        held, streamed = (
            fl.fit(
                opened(["km", "km:zone"], saved_as(frame, kind, tmp_path), each, groups=["week(placed)"]),
                loss,
                intervals=0.95,
                cluster=cluster,
            )
            for each in (fl.read, fl.stream)
        )
        assert (len(held.stderr), streamed.stderr) == (5, approx(held.stderr, rel=1e-5))


@pytest.mark.parametrize("loss", ["mae", "huber:1e-3"])
def test_errors_follow_the_units(loss):
    plain = fl.fit(fl.Dataset(FRAME.n, FRAME.minutes), loss.replace("1e-3", "1"), intervals=0.95)
    scaled = fl.fit(fl.Dataset(FRAME.n * 1e-170, FRAME.minutes * 1e-3), loss, intervals=0.95)
    assert list(scaled.stderr.values()) == approx(np.array(list(plain.stderr.values())) * [1e167, 1e-3], rel=0.02)


NOISES = {"heavy tails": stats.t(2.5, scale=2), "uneven": stats.norm(), "whole minutes": stats.norm(scale=2)}


def share_covered(noise, loss, rows, runs, clusters=None):
    truth, covered = np.array([2.73, 1.4, -0.8, 8.2]), []
    centre = NOISES[noise].ppf(0.9) if loss == "quantile:0.9" else 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        km, zone, normal = rng.gamma(3, 1, rows), rng.integers(3, size=rows), rng.normal(size=rows)
        week = rng.integers(clusters or 1, size=rows)
        if clusters:
            km, normal = km + rng.gamma(2, 1, clusters)[week], (normal + rng.normal(size=clusters)[week]) / np.sqrt(2)
        errors = (NOISES[noise].ppf(stats.norm.cdf(normal)) - centre) * (
            (0.3 + km) * (1 + zone) if noise == "uneven" else 1
        )
        y = np.column_stack([km, zone == 1, zone == 2, np.ones(rows)]) @ truth + errors
        frame = {"km": km, "zone": zone, "week": week, "y": y.round() if noise == "whole minutes" else y}
        orders = fl.read(frame, "y", ["km"], categorical=["zone"], groups=["week"], threads=1)
        fit = fl.fit(orders, loss, intervals=0.95, cluster=clusters and "week", threads=1)
        covered.append([low <= each <= high for each, (low, high) in zip(truth, fit.intervals.values(), strict=True)])
    return np.mean(covered)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("loss", ["mse", "mae", "quantile:0.9", "huber:2"])
@pytest.mark.parametrize("clusters", [None, 50])
def test_intervals_hold_the_truth_as_often_as_they_say(noise, loss, clusters):
    assert 0.92 <= share_covered(noise, loss, 1500, 250, clusters) <= 0.98


def has_quantreg():
    return (
        which("Rscript") and not subprocess.run(["Rscript", "-e", "library(quantreg)"], capture_output=True).returncode
    )


@pytest.mark.skipif(not has_quantreg(), reason="it needs R with quantreg")
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_kinked_losses_agree_with_r(level, write):
    rng = np.random.default_rng(0)
    X = rng.gamma(3, 1, (20_000, 2))
    y = X @ [3, 1] + rng.normal(size=20_000) * (2 + X[:, 0] / 2)
    np.savetxt(path := write(""), np.column_stack([X, y]), delimiter=",", header="a,b,y", comments="")
    script = (
        f"f <- quantreg::rq(y ~ a + b, {level}, read.csv('{path}'), method = 'fn');"
        "for (se in c('nid', 'ker')) cat(summary(f, se = se)$coefficients[c(2, 3, 1), 2], '')"
    )
    theirs = np.array(subprocess.check_output(["Rscript", "-e", script], text=True).split(), float).reshape(2, 3)
    ours = list(fl.fit(fl.read(path, "y"), f"quantile:{level}", intervals=0.95).stderr.values())
    assert [ours, ours] == approx(theirs, rel=0.12)


def test_no_error_is_given_where_none_is_honest():
    frame = FRAME.assign(
        twin=FRAME.lights,
        rare=FRAME.index < 4,
        once=(WEEKS == 7) * FRAME.n,
        zone=FRAME.zone.mask(FRAME.index % 2000 == 9, "Moon"),
    )
    orders = opened(["km", "lights", "twin", "rare", "once", "zone", "n"], frame, groups=["week(placed)"])
    fit = fl.fit(orders, "mae", fixed={"n": 0}, intervals=0.95, cluster="week(placed)")
    assert fit.no_interval == {
        **dict.fromkeys(["lights", "twin"], "not determined"),
        **dict.fromkeys(["rare", "zone=Moon"], "too few orders to tell"),
        "once": "too few clusters to tell",
        "n": "frozen",
    }
    assert list(fit.stderr) == list(fit.intervals) == [name for name in orders.names if name not in fit.no_interval]
    assert "No interval for rare, zone=Moon: too few orders to tell." in str(fit)
    assert "within each of the 53 clusters of week(placed)" in str(fit)
    assert "independent" in str(fl.fit(orders, "mae", intervals=0.95))
    assert "No interval for any weight: the largest miss" in str(fl.fit(orders, "max", intervals=0.95))
    assert fl.fit(opened(["km"]), "late", intervals=0.95).stderr == {}
    assert fl.fit(fl.Dataset([1, 2], [3, 5]), "mse", intervals=0.95).stderr == {}


def test_a_rare_baseline_leaves_its_levels_without_errors():
    fit = fl.fit(
        opened(["km", "zone"], FRAME.assign(zone=FRAME.zone.mask(FRAME.index == 5, "Alone"))), "mse", intervals=0.95
    )
    assert (list(fit.stderr), "baseline of zone" in fit.no_interval["intercept"]) == (["km"], True)


def test_mistakes_are_named():
    for options, message in [
        ({"intervals": 95}, "between 0 and 1"),
        ({"intervals": True}, "between 0 and 1"),
        ({"cluster": "zone"}, "ask for those too"),
        ({"intervals": 0.95, "cluster": "day"}, "no group or category 'day'"),
    ]:
        with pytest.raises(ValueError, match=message):
            fl.fit(opened(["zone"]), "mse", **options)
    orders = fl.read({"a": np.arange(9000), "y": np.zeros(9000)}, "y", categorical=["a"])
    with pytest.raises(ValueError, match="over the limit"):
        fl.fit(orders, "mse", intervals=0.95, cluster="a")


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.999])
def test_students_t(level):
    freedoms = np.array([1, 2, 3, 7, 41, 1000, 10**4, 10**9])
    assert t_reaches(level, freedoms) == approx(stats.t.ppf((1 + level) / 2, freedoms), rel=1e-9)


def test_from_the_command_line(tmp_path):
    arguments = [
        "--target",
        "minutes",
        "--features",
        "km",
        "--loss",
        "mse",
        "--intervals",
        0.9,
        "--cluster",
        "week(placed)",
    ]
    found = json.loads(run("fit", saved_as(FRAME, "csv", tmp_path), *arguments, "--json", "--plot", tmp_path / "w.png"))
    fit = fl.fit(opened(["km"], groups=["week(placed)"]), "mse", intervals=0.9, cluster="week(placed)")
    assert (found["stderr"], found["uncertainty"]["clusters"]) == (approx(fit.stderr), 53)
    assert fit.to_frame().loc["km"].tolist() == [fit.weights["km"], fit.stderr["km"], *fit.intervals["km"]]
    segments = fit.plot(tmp_path / "w.png").axes[0].collections[0].get_segments()
    assert [tuple(each[:, 0]) for each in segments] == list(fit.intervals.values())


@pytest.mark.parametrize("loss", ["mae", "quantile:0.9", "huber:3", "mse"])
@pytest.mark.parametrize("odd_rows", [1, 2])
@pytest.mark.parametrize("usual", [0, 1])
def test_a_column_that_few_rows_vary_spoils_no_other_error(loss, odd_rows, usual):
    for seed in range(8):
        frame = orders_frame(3000, seed).assign(item=usual + (np.arange(3000) < odd_rows))
        frame.loc[:1, "minutes"] += [20, -20]
        plain, fit = (fl.fit(opened(each, frame), loss, intervals=0.95) for each in (["km"], ["km", "item"]))
        assert fit.stderr["km"] == approx(plain.stderr["km"], rel=0.15)
        assert list(fit.no_interval) == ["item", "intercept"][: 1 + usual]


def test_a_column_that_few_clusters_vary_has_no_error():
    orders = opened(["km", "dry"], FRAME.assign(dry=WEEKS != 7), groups=["week(placed)"])
    assert list(fl.fit(orders, "mse", intervals=0.95, cluster="week(placed)").stderr) == ["km"]


def test_a_weight_that_rests_on_few_rows_has_a_wide_interval_or_none():
    covered = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        km, tip = rng.lognormal(1, 0.5, 2000), np.append(rng.lognormal(0, 1.2, 30), np.zeros(1970))
        frame = {"km": km, "tip": tip, "copy": km + (np.arange(2000) == 99), "y": 2.7 * km + rng.normal(0, 3, 2000)}
        fit = fl.fit(fl.read(frame, "y"), "mse", intervals=0.95)
        assert {"km", "copy"} <= fit.no_interval.keys()
        covered += [low < 0 < high for name, (low, high) in fit.intervals.items() if name == "tip"]
    assert len(covered) > 100
    assert np.mean(covered) >= 0.92

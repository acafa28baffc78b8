import matplotlib.pyplot as plt
import numpy as np
import pytest
from pytest import approx

import fastloss as fl

from .examples import RULE, deliveries


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def marks(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines if not line.get_label().startswith("_")}


def test_curves_mark_the_minimum_and_the_tangent(five, tmp_path):
    sweeps = [fl.sweep(five, RULE, "km", loss, np.linspace(0, 7, 50)) for loss in ("mse", "mae", "outside:1,1")]
    parabola, v, steps = map(marks, fl.plots.curves(sweeps, tmp_path / "km.png").axes)
    assert parabola["least: 204 at 5"].tolist() == [[5, 204]]
    assert parabola["slope -27.2"] == approx(np.array([[2, 258.4], [3, 231.2], [4, 204]]))
    assert "kink: slopes -2.4 and 1.6" in v
    assert len(steps) == 2
    assert (tmp_path / "km.png").read_bytes().startswith(b"\x89PNG")


def test_a_landscape_marks_its_lowest_point(five):
    figure = fl.plots.landscape(five, RULE, {"km": [4, 2, 3], "intercept": [7, 8, 9, 10]}, "mae")
    assert marks(figure.axes[0])["least on the grid: 6.8 at (3, 8)"].tolist() == [[3, 8]]
    with pytest.raises(ValueError, match="two weights"):
        fl.plots.landscape(five, RULE, {"km": [1, 2]}, "mae")


def test_misses_of_a_against_b(five):
    points = marks(fl.compare(five, RULE, RULE | {"km": 5}).plot().axes[0])
    assert points["B closer: 1"].tolist() == [[-34, -30]]


@pytest.mark.parametrize("opener", [fl.read, fl.stream])
def test_many_orders_are_sampled_but_the_worst_are_all_there(opener):
    X, y, weights = deliveries(60_000, 1)
    result = fl.explain(opener({"km": X[:, 0], "minutes": y}, "minutes"), weights, "mse")
    among = result.plot().axes[0]
    assert 9000 < len(among.lines[0].get_xdata()) < 11_000
    assert marks(among)["the worst 10"][:, 1].tolist() == result.residuals.tolist()


def test_names_are_not_read_as_formulas(tmp_path):
    name = r"$\cost_$"
    fl.sweep(fl.Dataset([1, 2], [3, 4], [name]), [1, 0], name, "mae").plot(tmp_path / "a.svg")
    assert "cost_" in (tmp_path / "a.svg").read_text()

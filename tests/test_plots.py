import subprocess
import sys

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


def test_a_kink_too_slight_to_see_is_not_named():
    orders = fl.Dataset(None, np.arange(1001))
    slopes = fl.slope(orders, [300], "mae")
    assert slopes.left < slopes.right
    assert "slope -0.3996" in marks(fl.sweep(orders, [300], "intercept", "mae").plot().axes[0])


def test_the_two_distributions_of_misses():
    y, weights = [10] * 300 + [14] * 300 + [1000], [3] * 300 + [1] * 301
    orders = fl.Dataset(None, y, sample_weight=weights, groups={"g": ["a"] * 300 + ["b"] * 301})
    result = fl.compare(orders, [10], [20], "mae", by="g", names=["_old", "new"])
    misses, gaps = result.plot().axes
    assert [each.get_text() for each in misses.get_legend().texts] == [
        f"{name} (0.083% off the scale)" for name in result.names
    ]
    assert [bar.get_height() for bar in gaps.patches] == [each.difference["mae"] for each in result.by_group.values()]
    for axes, expected in [(misses, {-4: 25, 0: 75}), (result.by_group["a"].plot().axes[0], {0: 100})]:
        heights, edges, _ = axes.patches[0].get_data()
        centres = ((edges[1:] + edges[:-1]) / 2).round(3)
        assert {at: round(share) for at, share in zip(centres, heights, strict=True) if share} == expected


@pytest.mark.parametrize("rows", [300, 400_000])
def test_the_share_of_the_loss_against_the_share_of_orders(rows):
    y = np.random.default_rng(0).laplace(size=rows)
    y[7] = rows**0.5  # a third of the loss, in a row that a sample would miss
    curve = fl.explain(fl.Dataset(None, y), [0], "mse").plot().axes[1].lines[0].get_xydata() / 100
    exact = np.append(0, np.cumsum(np.sort(y * y)[::-1]) / (y @ y))
    assert curve[:, 1] == approx(np.interp(curve[:, 0], np.linspace(0, 1, rows + 1), exact), abs=0.005)


@pytest.mark.parametrize("groups", [1, 5, 60, 3000])
def test_an_audit_shows_each_groups_bias(groups):
    labels = np.arange(9000) % groups
    result = fl.audit(fl.Dataset(None, labels, groups={"g": labels}), [2], "g")
    bias = result.plot().axes[0]
    drawn = [bar.get_height() for bar in bias.patches] or bias.collections[0].get_offsets()[:, 1].tolist()
    assert drawn == (2 - np.arange(groups)).tolist()


def test_pictures_go_on_the_given_axes(five):
    results = fl.sweep(five, RULE, "km", "mae"), fl.explain(five, RULE, "mae"), fl.compare(five, RULE, RULE)
    figure, axes = plt.subplots(1, 5)
    for result, each in zip([*results, fl.audit(five, RULE)], axes, strict=False):
        assert result.plot(ax=each) is figure
    fl.plots.landscape(five, RULE, {"km": [2, 3], "lights": [1, 2]}, "mse", ax=axes[4])
    assert all(each.has_data() for each in axes)
    assert plt.get_fignums() == [figure.number]
    with pytest.raises(ValueError, match="room for 2"):
        fl.plots.curves([results[0]] * 2, ax=axes[0])
    with pytest.raises(TypeError, match="not Figure"):
        results[0].plot(ax=figure)


def test_a_notebook_shows_a_picture_once():
    pytest.importorskip("IPython")
    code = """
from IPython.core.interactiveshell import InteractiveShell
shell, shown = InteractiveShell.instance(), []
shell.enable_gui = lambda gui: None
shell.display_pub.publish = shell.displayhook.write_format_data = lambda data, *_, **__: shown.append(data)
shell.run_cell("%matplotlib inline\\nimport fastloss as fl, matplotlib.pyplot as plt")
shell.run_cell("result = fl.audit(fl.Dataset(None, [1, 2]), [0])")
for cell in ["result.plot()", "figure = result.plot()", "figure", "result.plot(ax=plt.subplots()[1])"]:
    shown.clear()
    shell.run_cell(cell).raise_error()
    assert sum("image/png" in each for each in shown) == 1, cell
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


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

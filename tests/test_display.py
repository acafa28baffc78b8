"""Every result as text, as a frame and in a notebook."""

import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from pytest import approx

import fastloss as fl
from fastloss.show import forms
from fastloss.show.text import number

HOSTILE = "<script>$x$&"


class Page(HTMLParser):
    """The tags, the texts and the tables' rows of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.rows = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.rows += [[]] * (tag == "tr")

    def handle_data(self, data):
        self.texts.append(data)
        if self.tags and self.tags[-1][0] in ("td", "th") and data.strip():
            self.rows[-1].append(data)


@pytest.fixture
def results():
    orders = fl.Dataset([1, 2, 3, 4], [4, 7, 11, 12], [HOSTILE], groups={"g": [HOSTILE, HOSTILE, "z", "z"]})
    return {
        "best": fl.best(orders, [[3, 0], [3, 1], [2, 2]], "mae", top=2),
        "sweep": fl.sweep(orders, [3, 1], HOSTILE, "mae", range(30)),
        "slope": fl.slope(orders, [0, 0], "mae"),
        "fit": fl.fit(orders, "mse"),
        "explain": fl.explain(orders, [3, 1], "mae", top=2),
        "compare": fl.compare(orders, [3, 1], [3, 0], names=[HOSTILE, "B"]),
        "compare by": fl.compare(orders, [3, 1], [3, 0], by="g"),
        "audit": fl.audit(orders, [3, 1], "g"),
    }


@pytest.mark.parametrize(
    ("name", "rows", "key", "values"),
    [
        ("best", 2, 0, {"mae": 1, HOSTILE: 3, "intercept": 0}),
        ("sweep", 30, 29, {"mae": 65}),
        ("slope", 2, HOSTILE, {"left": -2.5, "right": -2.5}),
        ("fit", 2, "intercept", {"value": 1.5}),
        ("explain", 2, 2, {"predicted": 10, "actual": 11, "miss": -1, "share": 0.5}),
        ("compare", 3, "mae", {HOSTILE: 0.5, "B": 1, "difference": -0.5, "stderr": 0.5, "clear": False}),
        ("audit", 2, "z", {"rows": 2, "bias": 0, "early": 0.5, "late": 0.5, "mse": 1, "mae": 1}),
    ],
)
def test_a_frame_has_every_row(results, name, rows, key, values):
    frame = results[name].to_frame()
    assert len(frame) == rows
    assert {column: frame.at[key, column] for column in values} == approx(values)


def test_a_frame_by_group_has_a_row_for_each_loss(results):
    frame = results["compare by"].to_frame().set_index("loss", append=True)
    assert frame.loc[("z", "mse"), ["rows", "A", "B", "difference"]].tolist() == [2, 1, 2, -1]


def test_a_notebook_shows_the_printed_table_and_text_stays_text(results):
    for result in results.values():
        page, printed = Page(result._repr_html_()), str(result).splitlines()
        printed = printed[next(at for at, line in enumerate(printed) if line.startswith("-")) - 1 :]
        assert {tag for tag, _ in page.tags} <= {
            "div",
            "p",
            "strong",
            "table",
            "thead",
            "tbody",
            "tfoot",
            "tr",
            "th",
            "td",
        }
        assert " ".join(page.rows[0]).split() == printed[0].split()
        assert page.rows[1][0] == printed[2].split()[0]
    assert [HOSTILE, "-2.5", "-2.5"] in Page(results["slope"]._repr_html_()).rows


def test_a_level_stands_beside_its_baseline():
    table = {"day": ["Fri", "Sat", "Fri", "Sat"], "km": [1, 2, 3, 5], "y": [4, 9, 10, 18]}
    orders = fl.read(table, "y", ["day", "km"], categorical=["day"])
    fit = fl.fit(orders, "mae")
    for result in (fit, fl.best(orders, [fit.weights], "mae")):
        lines = [line.split() for line in str(result).splitlines()]
        assert lines[lines.index(["day=Fri", "baseline"]) + 1] == ["day=Sat", "2"]


@pytest.mark.parametrize(
    ("form", "values", "texts"),
    [
        (forms.plain, [np.pi, 123456.7, 99999.7, 1.23456e-9, np.nan], ["3.142", "123457", "100000", "1.235e-09", ""]),
        (forms.apart, [1.891512, 1.891587], ["1.8915", "1.8916"]),
        (forms.typed, [3.0002, np.e], ["3.0002", "2.718"]),
        (forms.alike, [9.12345, -6.5, -0.00001], ["9.123", "-6.500", "0.000"]),
        (forms.alike, [2e-9, 1e-9], ["2e-09", "1e-09"]),
    ],
)
def test_four_digits_hide_nothing_that_matters(form, values, texts):
    assert form(values, 4) == texts
    assert number(np.pi) == "3.141593"


def test_importing_needs_neither_pandas_nor_matplotlib():
    code = (
        "import sys, fastloss.cli; sys.exit(bool({'pandas', 'matplotlib', 'fastloss.show.markup'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("late", "shown"), [(29_997, "99.99% late"), (29_999, "99.997% late"), (30_000, "100% late")])
def test_a_share_near_the_whole_has_just_enough_digits(late, shown):
    orders = fl.Dataset(None, [1] * late + [-1] * (30_000 - late))
    assert shown in str(fl.audit(orders, [0]))


def test_importing_leaves_out_what_only_saving_and_intervals_need():
    code = "import sys, numpy; old = set(sys.modules); import fastloss; print(*set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "fastloss" in loaded
    assert not {"json", "statistics"} & set(loaded)

"""Rows that sum up others are not read as orders, and orders are not taken for such rows."""

import numpy as np
import pandas as pd
import pytest

import fastloss as fl
from fastloss.reading import textblocks

from .test_reading import rows_of, targets_of
from .test_rows_kept import both_forms

NORTH = "North,1,11\nNorth,2,12\nNorth,3,13\nNorth,4,14\nNorth,5,15\n"
NAMES = "Anna,1.5,11\nBoris,2.5,19\nChen,7.5,43\nDara,4,14\nEmil,9.5,38\n"
CODES = "A1,1,11\nA2,2,12\nA3,3,13\nA4,4,14\nA5,5,15\n"
SOUTH = "South,2,21\nSouth,7,30\n"


# A star marks each row of totals.
@pytest.mark.parametrize(
    "body",
    [
        NORTH + "*Totaal,15,65\n",
        NORTH + "*,15,65\n",
        NORTH + "*North,15,65\n",
        NORTH + "*Yhteensä,3,65\n",
        NORTH + "*Average,3,13\n*Total,15,65\n",
        NORTH + "*Total,15,65\n*Average,3,13\n",
        NORTH + "*Count,5,5\n*Total,15,65\n",
        NORTH * 2 + "*Without a hidden row,28,118\n",
        "North,1,12\n*Sum,1,12\nSouth,2,21\nSouth,7,30\n*Sum,9,51\n" * 40,
        NORTH + "*Subtotal,15,65\n" + SOUTH * 3,
        NORTH + "*North,15,65\n" + SOUTH + "*South,9,51\n*All,24,116\n",
        NORTH + "*Sum,15,65\n" + SOUTH + "*Sum,9,51\n*Sum,48,232\n",
        NORTH + "*Sum,15,65\n" + SOUTH + "*All,24,116\n",
        "East,2,9\n*East total,2,9\n" + NORTH + "*North total,15,65\nWest,1,8\n*West total,1,8\n",
        (SOUTH + "*Zone,9,51\n" + NORTH + "*Zone,15,65\n*Region,24,116\n") * 2 + "*Country,48,232\n",
        "*Overall,15,65\n" + NORTH,
        "A1,1,10\nA2,2,20\nA3,3,30\n*合计总数,6,60\n",
        "North,1.3,11.3\nNorth,2.3,12.3\nNorth,3.3,13.3\nNorth,4.3,14.3\nNorth,5.3,15.3\n*Rounded,16.5,66.7\n",
        NAMES + "*Sum,25,125\n" + NAMES + "*Sum,25,125\n*Region,50,250\n*Country,50,250\n",
        # Above their groups
        "*North,15,65\n" + NORTH + "*South,9,51\n" + SOUTH,
        "*All,24,116\n*South,9,51\n" + SOUTH + "*North,15,65\n" + NORTH,
        "*South,9,51\n" + SOUTH + "*North,15,65\n" + NORTH + "*All,24,116\n",
        "*Country,48,232\n" + ("*Region,24,116\n*Zone,9,51\n" + SOUTH + "*Zone,15,65\n" + NORTH) * 2,
        "*All,18,85\n*East,3,20\nA0,3,20\n*North,15,65\n" + CODES,
        # Beside a total
        CODES + "*Sum,15,65\n*Highest,5,15\n*Lowest,1,11\n*Trimmed,2.9,12.2\n",
        NAMES + "*Sum,25,125\n*Max,9.5,43\n*Min,1.5,11\n*Median,4,19\n*Count,5,5\n*Deviation,3.39,14.54\n",
        NAMES + "*Min,1.5,11\n*Max,9.5,43\n*Sum,25,125\n",
        "*Max,9.5,43\n*Sum,25,125\n*Min,1.5,11\n" + NAMES,
        (CODES + "*Max,5,15\n*Sum,15,65\n*Min,1,11\n") * 3,
        # Groups of one or two
        "A1,1,10\n*Sum,1,10\nA2,2,20\n*Sum,2,20\nA3,1,30\n*Sum,1,30\n",
        "North,1,10\n*Sum,1,10\n" + "South,2,20\nEast,1,10\n*Sum,3,30\nWest,1,20\n*Sum,1,20\n" * 3,
        # One that was typed over
        (CODES + "*Sum,15,65\n") * 3 + CODES + "*Sum,20,80\n" + (CODES + "*Sum,15,65\n") * 2,
        ("*Sum,15,65\n" + CODES) * 3 + "*Sum,20,80\n" + CODES + ("*Sum,15,65\n" + CODES) * 2,
    ],
)
def test_totals_are_known_by_their_arithmetic(write, tmp_path, body):
    lines = body.splitlines()
    rows = {line: [float(cell) for cell in line.split(",")[1:]] for line in lines}
    first = next(at for at, line in enumerate(lines) if "*" in line) + 2
    for path in both_forms(write, tmp_path, "zone,km,minutes\n" + body.replace("*", "")):
        with pytest.raises(ValueError, match=f"line {first} is a row of totals.*totals="):
            rows_of(path)
        assert rows_of(path, totals="drop") == [rows[line] for line in lines if "*" not in line]
        assert rows_of(path, totals="keep") == [rows[line] for line in lines]


def test_an_order_under_a_total_stays(write):
    path = write("name,km,minutes\n" + NAMES + "Sum,25,125\nMax,3,22\n")
    assert targets_of(path, totals="drop") == [11, 19, 43, 14, 38, 22]


@pytest.mark.parametrize("opened", [fl.read, fl.stream])
@pytest.mark.parametrize("last", [CODES, NORTH, SOUTH, CODES + "Sum,15,65\n"])
def test_a_total_of_several_files(write, opened, last):
    orders = [float(line.split(",")[2]) for line in (CODES * 9 + last).splitlines() if "Sum" not in line]
    paths = [
        write("zone,km,minutes\n" + CODES * 9, "1.csv"),
        write(f"zone,km,minutes\n{last}Alles,150,{sum(orders)}\n", "2.csv"),
    ]
    with pytest.raises(ValueError, match=r"2.csv, line \d is a row of totals"):
        fl.evaluate(opened(paths, "minutes", ["km"]), [0, 0], "mae")
    assert fl.evaluate(opened(paths, "minutes", ["km"], totals="drop"), [0, 0], "mae") == pytest.approx(np.mean(orders))


def test_in_a_lone_column_only_its_label_tells_a_total_of_files_from_an_outlier(write):
    assert len(targets_of(write("zone,km,minutes\n" + NORTH + SOUTH + "Alles,3,9000\n"), totals="drop")) == 7
    assert len(targets_of(write("name,km,minutes\n" + NAMES + "Zoe,3,9000\n"))) == 6


@pytest.mark.parametrize("values", [[1, 0, 1, 0], [-3, 5, -4, 1], [2, -2, 3, -3]])
@pytest.mark.parametrize("label", ["Sum", ""])
def test_cells_that_are_not_read_settle_a_weak_sum(write, values, label):
    def written(last):
        rows = [f"A{km},{km},{value}\n" for km, value in zip([13, 27, 35, 41], values, strict=True)]
        return write(f"id,km,minutes\n{''.join(rows)}{last},{sum(values)}\n")

    assert targets_of(written(f"{label},116"), totals="drop") == values
    assert targets_of(written("A50,30")) == [*values, sum(values)]


def test_a_total_may_have_no_label_or_have_it_among_the_numbers(write):
    orders = "km,minutes\n" + NORTH.replace("North,", "")
    with pytest.raises(ValueError, match="line 7 is a row of totals"):
        rows_of(write(orders + "15,65\n"))
    assert targets_of(write(orders + "Total,65\n"), totals="drop") == [11, 12, 13, 14, 15]
    assert len(rows_of(write(orders + "5,15\n15,65\n3,13\n"), totals="drop")) == 5
    assert len(rows_of(write(orders + "Total,65\n"), totals="drop")) == 5


@pytest.mark.parametrize(
    "body",
    [
        NORTH + "Total Toys,9,35\n",
        NORTH + "Total,2,12\n",
        "Mon,1,10\nTue,2,20\nWed,3,30\n",
        "a,1,2\nb,3,4\nc,4,6\n",
        "".join(f"North,3,{2**k}\n" for k in range(12)) * 5,
        CODES + "A6,900,4000\n",
        "Zoe,3,9999\n" + NAMES * 100,
        "".join(f"out,{km},{km + 9}\nback,{km},{km + 9}\n" for km in range(40)),
        "North,2,10\n" * 50,
        "North,0,0\n" * 50 + "South,0,1\nSouth,0,1\nSouth,0,2\n",
        "".join(f"A{k},{k},{k * k}\n" * 2 for k in range(30)),
    ],
)
@pytest.mark.parametrize("totals", [None, "drop"])
def test_orders_are_not_taken_for_totals(write, body, totals):
    assert len(rows_of(write("zone,km,minutes\n" + body), totals=totals)) == body.count("\n")


@pytest.mark.parametrize("values", [[2013], [0] * 9 + [1], [5] * 6 + [4, 1], [1012.5, 1013, 1014]])
@pytest.mark.parametrize("rows", [8, 500])
def test_targets_that_hardly_vary_hold_no_totals(write, values, rows):
    rng = np.random.default_rng(rows)
    for _ in range(20):
        names = ["".join(letters) for letters in rng.choice(list("abcdef"), (rows, 5))]
        frame = pd.DataFrame(
            {"name": names, "delay": rng.choice(["NA", "3"], rows), "minutes": rng.choice(values, rows)}
        )
        assert len(targets_of(write(frame.to_csv(index=False)), totals="drop")) == rows


def orders_of(rng, count):
    km = rng.gamma(2, 2, count).round(1)
    minutes = [8 + 3 * km + rng.exponential(5, count), rng.normal(0, 8, count), rng.poisson(1, count)][rng.integers(3)]
    ids = [f"A{row}" for row in range(count)]
    return pd.DataFrame({"id": ids, "day": rng.choice(["Mon", "Tue", ""], count), "km": km, "minutes": minutes.round()})


def with_subtotals(frame, groups, is_above):
    sums = frame.groupby(groups)[["km", "minutes"]].sum().round(6).assign(id="Summe")
    edges = frame.index.to_series().groupby(groups)
    sums.index = edges.min() - 0.5 if is_above else edges.max() + 0.5
    return pd.concat([frame, sums]).sort_index().to_csv(index=False)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("is_above", [False, True])
def test_random_tables_with_and_without_subtotals(write, seed, is_above):
    rng = np.random.default_rng(seed)
    frame, features = orders_of(rng, count := rng.choice([8, 60])), ["km"][: seed % 2]
    expected = rows_of(write(frame.to_csv(index=False)), features=features)
    path = write(with_subtotals(frame, np.sort(rng.integers(count // 4, size=count)), is_above))
    assert rows_of(path, features=features, totals="drop") == expected


@pytest.mark.parametrize("opened", [fl.read, fl.stream])
@pytest.mark.parametrize("is_above", [False, True])
def test_subtotals_across_blocks(write, monkeypatch, opened, is_above):
    for name in ("SMALLEST_BLOCK", "LARGEST_BLOCK"):
        monkeypatch.setattr(textblocks, name, 300)
    rng = np.random.default_rng(0)
    frame, groups = orders_of(rng, 700), np.sort(rng.zipf(1.5, 700))
    path = write(with_subtotals(frame, groups, is_above))
    with pytest.raises(ValueError, match=f"line {2 if is_above else sum(groups == 1) + 2} is a row of totals"):
        fl.evaluate(opened(path, "minutes", ["km"]), [3, 0], "mae")
    found, expected = (
        fl.explain(orders, [3, 0], "mse")
        for orders in (opened(path, "minutes", ["km"], totals="drop"), fl.read(frame, "minutes", ["km"]))
    )
    assert (found.loss, *found.rows) == pytest.approx((expected.loss, *expected.rows), rel=1e-13)


@pytest.mark.parametrize("is_above", [False, True])
def test_long_groups_of_either_sign_that_end_in_cancelled_orders(write, is_above):
    rows = np.arange(6000)
    frame = orders_of(rng := np.random.default_rng(0), len(rows)).assign(minutes=rng.normal(0, 8, len(rows)).round())
    frame.loc[rows % 600 > 597, ["id", "minutes"]] = None
    orders = fl.read(write(with_subtotals(frame, rows // 600, is_above)), "minutes", [], totals="drop", missing="drop")
    assert (len(orders), orders.dropped) == (5980, 20)


@pytest.mark.parametrize("value", ["inf", "1e308", "-1e200", "1e-310"])
def test_extreme_values_do_not_upset_the_search(write, value):
    path = write("id,km,minutes\n" + f"a,{value},1\nb,{value},2\nc,{value},3\nd,1e999,7\n")
    assert targets_of(path) == [1, 2, 3, 7]
    rows = "".join(f"{name},{value}\n" for name in "abcdefghij")
    if value != "inf":
        assert targets_of(write("id,minutes\n" + rows)) == [float(value)] * 10

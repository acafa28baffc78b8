"""Rows that sum up others are not read as orders, and orders are not taken for such rows."""

import re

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


def refuses_to_drop(line):
    return pytest.raises(ValueError, match=f"line {line} may be a row of totals.*`where`.*totals= to 'keep'")


# A star marks each row of totals, and a question mark the first of them that cannot be proven to be one.
@pytest.mark.parametrize(
    "body",
    [
        NORTH + "*Totaal,15,65\n",
        NORTH + "*,15,65\n",
        NORTH + "*North,15,65\n",
        NORTH + "*Yhteensä,3,65\n",
        NORTH + "?Average,3,13\n*Total,15,65\n",
        NORTH + "*Total,15,65\n?Average,3,13\n",
        NORTH + "?Count,5,5\n*Total,15,65\n",
        NORTH * 2 + "?Without a hidden row,28,118\n",
        "North,1,12\n*Sum,1,12\nSouth,2,21\nSouth,7,30\n*Sum,9,51\n" * 40,
        NORTH + "*Subtotal,15,65\n" + SOUTH * 3,
        NORTH + "*North,15,65\n" + SOUTH + "*South,9,51\n*All,24,116\n",
        NORTH + "*Sum,15,65\n" + SOUTH + "*Sum,9,51\n?Sum,48,232\n",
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
        CODES + "*Sum,15,65\n*Highest,5,15\n*Lowest,1,11\n?Trimmed,2.9,12.2\n",
        NAMES + "*Sum,25,125\n*Max,9.5,43\n?Min,1.5,11\n*Median,4,19\n*Count,5,5\n*Deviation,3.39,14.54\n",
        NAMES + "?Min,1.5,11\n*Max,9.5,43\n*Sum,25,125\n",
        "*Max,9.5,43\n*Sum,25,125\n?Min,1.5,11\n" + NAMES,
        (CODES + "*Max,5,15\n*Sum,15,65\n*Min,1,11\n") * 3,
        # Groups of one or two
        "A1,1,10\n?Sum,1,10\nA2,2,20\n*Sum,2,20\nA3,1,30\n*Sum,1,30\n",
        "North,1,10\n*Sum,1,10\n" + "South,2,20\nEast,1,10\n*Sum,3,30\nWest,1,20\n*Sum,1,20\n" * 3,
        # One that was typed over
        (CODES + "*Sum,15,65\n") * 3 + CODES + "?Sum,20,80\n" + (CODES + "*Sum,15,65\n") * 2,
        ("*Sum,15,65\n" + CODES) * 3 + "?Sum,20,80\n" + CODES + ("*Sum,15,65\n" + CODES) * 2,
    ],
)
def test_totals_are_known_by_their_arithmetic(write, tmp_path, body):
    lines = body.splitlines()
    rows = {line: [float(cell) for cell in line.split(",")[1:]] for line in lines}
    first = next(at for at, line in enumerate(lines, 2) if line[0] in "*?")
    for path in both_forms(write, tmp_path, "zone,km,minutes\n" + body.replace("*", "").replace("?", "")):
        with pytest.raises(ValueError, match=f"line {first} is a row of totals.*totals="):
            rows_of(path)
        if "?" in body:
            with refuses_to_drop(body[: body.index("?")].count("\n") + 2):
                rows_of(path, totals="drop")
        else:
            assert rows_of(path, totals="drop") == [rows[line] for line in lines if "*" not in line]
        assert rows_of(path, totals="keep") == [rows[line] for line in lines]


def test_an_order_under_a_total_stays(write):
    path = write("name,km,minutes\n" + NAMES + "Sum,25,125\nChen,3,22\n")
    assert targets_of(path, totals="drop") == [11, 19, 43, 14, 38, 22]
    with refuses_to_drop(8):  # a new name may as well be that of a statistic
        targets_of(write("name,km,minutes\n" + NAMES + "Sum,25,125\nMax,3,22\n"), totals="drop")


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
    with refuses_to_drop(last.count("\n") + 2):
        fl.evaluate(opened(paths, "minutes", ["km"], totals="drop"), [0, 0], "mae")
    picked = opened(paths, "minutes", ["km"], totals="keep", where=["zone!=Alles", "zone!=Sum"][: 1 + ("Sum" in last)])
    assert fl.evaluate(picked, [0, 0], "mae") == pytest.approx(np.mean(orders))


def test_in_a_lone_column_only_its_label_tells_a_total_of_files_from_an_outlier(write):
    with refuses_to_drop(9):
        targets_of(write("zone,km,minutes\n" + NORTH + SOUTH + "Alles,3,9000\n"), totals="drop")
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
    with refuses_to_drop(7):
        rows_of(write(orders + "5,15\n15,65\n3,13\n"), totals="drop")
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
        "Ben,4,30\nCarla,4,30\nCarla,4,30\nCarla,4,30\nDev,4,30\nCarla,8,60\nAnn,2,15\nAnn,4,30\nDev,2,15\nCarla,8,60\n",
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
    monkeypatch.setattr(textblocks, "LARGEST_BLOCK", 300)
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


STORES = (
    "store,km,minutes\nNorth,3.1,20.5\nNorth,4.2,31.2\nNorth,2.0,17.3\nNorth Total,9.3,69.0\n{}"
    "South,5.5,33.1\nSouth,1.2,12.4\nSouth,2.6,22.0\nSouth Total,9.3,67.5\n{}Grand Total,18.6,136.5\n"
)
STORES_MINUTES = [20.5, 31.2, 17.3, 33.1, 12.4, 22]
DATED = "id,date,km,minutes\n1,2026-03-01,3.1,20.5\n2,2026-03-01,4.2,31.2\n3,2026-03-02,2,17.3\n4,2026-03-02,5.5,33.1\n"


def minutes_of(path, **options):
    return [minutes for _, minutes in rows_of(path, **options)]


def test_orders_typed_under_a_grand_total_are_never_dropped(write):
    report = STORES.format("", "")
    assert minutes_of(write(report + "North,3.3,24\nSouth,2.2,19\n"), totals="drop") == [*STORES_MINUTES, 24, 19]
    with refuses_to_drop(11):
        rows_of(write(report + "West,2.2,19\nNorth,3.3,24\n"), totals="drop")
    assert minutes_of(write(DATED + "Total,,14.8,102.1\n5,,2.6,22\n"), totals="drop") == [20.5, 31.2, 17.3, 33.1, 22]


def test_the_means_of_groups_are_dropped_or_refused(write):
    path = write(STORES.format("North Average,3.1,23.0\n", "South Average,3.1,22.5\n"))
    with refuses_to_drop(6):  # too few digits, and a label that an order could have
        rows_of(path, totals="drop")
    text = "id,km,minutes\n" + (CODES + "Sum,15,65\nAverage,3,13\n") * 2 + "Grand total,30,130\n"
    assert minutes_of(write(text), totals="drop") == [11, 12, 13, 14, 15] * 2


def report_of(groups, size):
    lines = []
    for group in range(groups):
        orders = [(1 + (group * 7 + at * 13) % 50 / 10, 15 + (group * 31 + at * 17) % 200 / 10) for at in range(size)]
        lines += [f"{group * size + at},{km:.1f},{minutes:.1f}\n" for at, (km, minutes) in enumerate(orders)]
        lines.append("Total,{:.1f},{:.1f}\n".format(*np.sum(orders, 0)))
    return lines


@pytest.mark.parametrize("group", [0, 1, 19])
@pytest.mark.parametrize("size", [10, 100])
def test_a_deleted_order_hides_no_totals(write, group, size):
    lines = report_of(20, size)
    del lines[group * (size + 1) + 1]
    path = write("id,km,minutes\n" + "".join(lines))
    with pytest.raises(ValueError, match="is a row of totals"):
        rows_of(path)
    with refuses_to_drop((group + 1) * (size + 1)):
        rows_of(path, totals="drop")
    assert len(rows_of(path, totals="keep", where=["id!=Total"])) == 20 * size - 1


def test_a_report_that_was_cut_in_two(write):
    lines = report_of(20, 10)
    paths = [write("id,km,minutes\n" + "".join(part), f"{n}.csv") for n, part in enumerate([lines[:115], lines[115:]])]
    assert len(rows_of(paths[0], totals="drop")) == 105
    with refuses_to_drop(7):
        rows_of(paths, totals="drop")


def test_a_report_in_the_middle_of_a_long_file(write, monkeypatch):
    monkeypatch.setattr(textblocks, "LARGEST_BLOCK", 4000)
    plain = [line for line in report_of(200, 10) if "Total" not in line]
    with pytest.raises(ValueError, match="is a row of totals"):
        rows_of(write("id,km,minutes\n" + "".join(plain + report_of(20, 10) + plain)))


def test_sums_carried_forward(write):
    text = f"id,km,minutes\n{CODES}Carried,15,65\nBrought,15,65\n{CODES}Carried,30,130\nBrought,30,130\n{CODES}"
    assert minutes_of(write(text + "Carried,45,195\n"), totals="drop") == [11, 12, 13, 14, 15] * 3


def test_a_small_report_with_groups_of_one_order(write):
    text = "North,3.1,20.5\nNorth Total,3.1,20.5\nSouth,5.5,33.1\nSouth,1.2,12.4\nSouth Total,6.7,45.5\nWest,2.6,22\n"
    path = write(f"store,km,minutes\n{text}West Total,2.6,22\nGrand Total,12.4,88\n")
    with pytest.raises(ValueError, match="line 3 is a row of totals"):
        rows_of(path)
    assert minutes_of(path, totals="drop") == [20.5, 33.1, 12.4, 22]


def test_totals_of_other_groups_under_the_grand_total_are_not_left_in(write):
    with refuses_to_drop(8):
        rows_of(write(f"name,km,minutes\n{NAMES}All,25,125\nEast,11.5,73\nWest,13.5,52\n"), totals="drop")


def test_cancelled_orders_stay_beside_subtotals(write):
    text = "1,Ann,3.1,20.5\n2,Bob,4.2,31.2\n3,,0,0\nTotal,,7.3,51.7\n4,,0,0\n5,Ann,5.5,33.1\n6,Bob,1.2,12.4\n"
    path = write(f"id,courier,km,minutes\n{text}Total,,6.7,45.5\n7,,0,0\n")
    assert minutes_of(path, totals="drop") == [20.5, 31.2, 0, 0, 33.1, 12.4, 0]


@pytest.mark.parametrize("totals", [None, "drop"])
def test_an_outlier_with_a_blank_is_an_order(write, totals):
    for body in (NORTH * 4 + ",40,700\n", ",40,700\n" + NORTH * 4):
        assert len(rows_of(write("zone,km,minutes\n" + body), totals=totals)) == 21


@pytest.mark.parametrize("words", [("yes", "no"), ("Anna", "Jo"), ("", "Ann"), ("B6", "UA")])
@pytest.mark.parametrize("step", [1, 15])
def test_short_words_and_rounded_numbers_make_no_totals(write, words, step):
    rng = np.random.default_rng(step)
    for count in [8, 30, 300] * 6:
        km = rng.gamma(4, 0.8, count).round()
        minutes = ((12 + 3 * km + rng.exponential(4, count)) / step).round() * step
        frame = pd.DataFrame({"paid": rng.choice(words, count, p=[0.8, 0.2]), "km": km, "minutes": minutes})
        path = write((frame.sort_values("minutes") if rng.integers(2) else frame).to_csv(index=False))
        assert len(rows_of(path, totals="drop")) == len(targets_of(path)) == count


def test_a_second_order_with_the_time_of_the_first_is_no_total(write):
    text = "yes,3.2,21\nno,2.9,21\nyes,4.4,22\nyes,1.4,14\nyes,3.3,26\nyes,3.5,28\nyes,3.8,19\nyes,2.8,34\n"
    assert len(rows_of(write("paid,km,minutes\n" + text))) == 8


def test_a_late_order_that_is_about_the_last_sum_is_not_dropped(write):
    with refuses_to_drop(11):
        targets_of(write(f"zone,km,minutes\n{NORTH}Sum,15,65\n{SOUTH}Sum,9,51\nWest,8,52\n"), totals="drop")


def test_a_near_miss_in_an_unread_column_proves_nothing(write):
    text = "DL,112,126\nEV,65,75\nB6,28,29\n9E,22,24\nB6,7,10\n9E,-1,-1\nEV,-2,-4\nAA,-6,-7\n"
    assert len(targets_of(write("carrier,delay,minutes\n" + text))) == 8


def plain_orders(count, label=lambda at: at + 1):
    return [[label(at), 20 + at % 17, 2 + at % 5] for at in range(count)]


def as_file(write, rows):
    return write("id,minutes,km\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.mark.parametrize("count", [6, 100, 600, 150_000])
@pytest.mark.parametrize("minutes", ["mean", 28, 36, 0])
@pytest.mark.parametrize("is_on_top", [False, True])
def test_one_column_proves_a_grand_total(write, count, minutes, is_on_top):
    orders = plain_orders(count)
    _, times, km = np.array(orders).T
    total = ["Total", round(times.mean(), 2) if minutes == "mean" else minutes, km.sum()]
    path = as_file(write, [total, *orders] if is_on_top else [*orders, total])
    with pytest.raises(ValueError, match=f"line {2 if is_on_top else count + 2} is a row of totals"):
        fl.read(path, "minutes", ["km"])
    assert fl.predict(fl.read(path, "minutes", ["km"], totals="drop"), [1, 0]).tolist() == km.tolist()


@pytest.mark.parametrize("count", [30, 100, 1000])
@pytest.mark.parametrize("label", ["Total", ""])
@pytest.mark.parametrize("kept", [0.97, 0.5])
def test_a_stale_total_under_names_is_refused(write, count, label, kept):
    orders = plain_orders(count, lambda at: "Ann" + "abcdefghijklmnop"[at % 16])
    path = as_file(write, [*orders[: int(kept * count)], [label, *np.array([each[1:] for each in orders]).sum(axis=0)]])
    for totals, message in [(None, "is a row of totals"), ("drop", "too uncertain")]:
        with pytest.raises(ValueError, match=message):
            fl.read(path, "minutes", ["km"], totals=totals)


@pytest.mark.parametrize("last", ["5,22.1,2.8\n5 redelivery,22.1,2.8\n", "walk-in,24,3\n"])
def test_an_order_under_a_total_is_never_dropped(write, last):
    path = write("id,minutes,km\n1,20.5,2.4\n2,31.2,4.9\n3,18.4,1.7\n4,25.3,3.6\nTotal,95.4,12.6\n" + last)
    with pytest.raises(ValueError, match="too uncertain"):
        fl.read(path, "minutes", ["km"], totals="drop")


def test_return_legs_are_never_dropped(write):
    path = write("id,km\n1,2.4\n1 return,2.4\n2,4.9\n2 return,4.9\n3,1.7\n3 return,1.7\n")
    with pytest.raises(ValueError, match="too uncertain"):
        fl.predict(path, {"km": 3}, totals="drop")


def grouped_report(groups, size, statistics, label="{} total"):
    """Also its orders. Each total has the `statistics` of its group's minutes, km and items."""
    rng, lines, orders = np.random.default_rng(size), [], []
    for store in ["North", "South", "East", "West"][:groups]:
        km = rng.gamma(4, 0.8, size).round(1)
        own = np.column_stack([(12 + 3 * km + rng.exponential(4, size)).round(1), km, rng.integers(1, 6, size)])
        total = [round(statistic(column), 2) for statistic, column in zip(statistics, own.T, strict=True)]
        lines += [[store, *row] for row in own.tolist()] + [[label.format(store), *total]]
        orders += own[:, 0].tolist()
    return "store,minutes,km,items\n" + "".join(",".join(map(str, line)) + "\n" for line in lines), orders


def whole_mean(values):
    return np.nanmean(values).round()


@pytest.mark.parametrize("size", [6, 40, 700, 3000])
@pytest.mark.parametrize("label", ["{} total", ""])
@pytest.mark.parametrize(
    "statistics",
    [(np.mean, sum, sum), (np.median, max, sum), (sum, np.median, sum), (sum, whole_mean, max), (min, sum, len)],
    ids=["mean", "only the last", "median", "rounded", "count"],
)
def test_subtotals_with_a_statistic_in_some_column(write, size, label, statistics):
    text, orders = grouped_report(4, size, statistics, label)
    with pytest.raises(ValueError, match=f"line {size + 2} is a row of totals"):
        fl.read(path := write(text), "minutes", ["km", "items"])
    assert fl.residuals(fl.read(path, "minutes", ["km", "items"], totals="drop"), [0, 0, 0]).tolist() == [
        -each for each in orders
    ]


def test_a_mean_of_the_filled_cells(write):
    group = "North,21.5,2.1\nNorth,33.2,\nNorth,24.9,3.3\nNorth,18.1,\nNorth,41.7,6.0\nNorth total,139.4,3.8\n"
    path = write("store,minutes,km\n" + group + group.replace("North", "South"))
    with pytest.raises(ValueError, match="line 7 is a row of totals"):
        rows_of(path, missing="drop")
    assert minutes_of(path, missing="drop", totals="drop") == [21.5, 24.9, 41.7] * 2


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("Anna,3.3,20.6\n,2.4,15.7\nAnna Total,5.7,36.3\n", 4),
        ("Anna,4,23\nAnna,4,25\n,8,48\n", 4),
        ("Anna Total,13,105\nAnna,1,15\n,3,20\n,2,25\n,7,45\n", 2),
        (
            "Anna,2,20\nAnna,6,35\nAnna,3,20\nAnna Total,11,75\nBen,2,20\nBen,2,20\nBen Total,4,40\nAll Total,15,115\n",
            5,
        ),
    ],
)
def test_tiny_reports(write, body, line):
    with pytest.raises(ValueError, match=f"line {line} is a row of totals"):
        rows_of(write("name,km,minutes\n" + body))


def test_unlabelled_subtotals_that_each_lost_an_order(write):
    lines = grouped_report(4, 12, [sum] * 3, "")[0].splitlines(keepends=True)
    del lines[2::13]
    with pytest.raises(ValueError, match="line 13 is a row of totals"):
        rows_of(write("".join(lines)))


def test_totals_by_store_under_all_the_orders(write):
    header, *lines = grouped_report(4, 400, [sum] * 3)[0].splitlines(keepends=True)
    lines.sort(key=lambda line: ("total" in line, line.split(",")[1][::-1]))
    with pytest.raises(ValueError, match="line 1602 is a row of totals"):
        rows_of(write(header + "".join(lines)))


@pytest.mark.parametrize("vans", [(2, 6, 10), (3, 4, 9, 14, 30), (16, 17, 39), (39,)])
def test_a_few_long_trips_with_a_word_of_their_own_are_orders(write, vans):
    rows = [f"van,{38 + at},{95 + at}\n" if at in vans else f"bike,{2 + at % 3},{20 + at % 7}\n" for at in range(40)]
    assert len(rows_of(write("vehicle,km,minutes\n" + "".join(rows)))) == 40


@pytest.mark.parametrize("minutes", [300, 1440])
@pytest.mark.parametrize("is_first", [False, True])
def test_an_outlier_with_a_note_and_a_missing_value_is_an_order(write, minutes, is_first):
    rows = [f"{at},{km},{time},\n" for at, time, km in plain_orders(12)]
    rows.insert(0 if is_first else 12, f"13,,{minutes},never closed\n")
    orders = fl.read(write("id,km,minutes,note\n" + "".join(rows)), "minutes", ["km"], missing="drop")
    assert (len(orders), orders.dropped) == (12, 1)


def test_an_outlier_that_meets_the_sum_of_one_column_is_not_dropped(write):
    rows = "".join(f"{at},{20 + at % 3 * 5},\n" for at in range(30))
    with refuses_to_drop(32):
        targets_of(write(f"id,minutes,note\n{rows}30,750,never closed\n"), totals="drop")


@pytest.mark.parametrize("opened", [fl.read, fl.stream])
@pytest.mark.parametrize("total", ["Total,,15,65", "Total,Mon,,65", ",Mon,Total,65"])
@pytest.mark.parametrize("rest", ["", "6,Tue,2,21\n7,Mon,4,18\n" * 40], ids=["last", "amid"])
def test_a_total_is_named_before_its_bad_cells(write, monkeypatch, opened, total, rest):
    monkeypatch.setattr(textblocks, "LARGEST_BLOCK", 300)
    orders = "".join(f"{at},Mon,{at},{10 + at}\n" for at in range(1, 6))
    with pytest.raises(ValueError, match="line 7 is a row of totals"):
        fl.fit(
            opened(write(f"id,day,km,minutes\n{orders}{total}\n{rest}"), "minutes", ["km"], categorical="day"), "mse"
        )


def test_a_blank_vouches_for_a_total_of_one_order_only_between_others(write):
    group, twice = NORTH + ",15,65\n", "South,2.8,22.1\n,2.8,22.1\n"
    with refuses_to_drop(9):
        rows_of(write("zone,km,minutes\n" + group + twice), totals="drop")
    assert len(rows_of(write("zone,km,minutes\n" + group + twice + group), totals="drop")) == 11


def test_a_total_above_which_orders_were_inserted(write):
    orders = plain_orders(150, lambda at: ["Ann", "Ben", "Carla"][at % 3])
    path = as_file(write, [*orders, ["Total", *np.array([each[1:] for each in orders[:100]]).sum(axis=0)]])
    with pytest.raises(ValueError, match="line 152 is a row of totals"):
        rows_of(path)


def test_subtotals_that_only_their_size_sets_apart(write):
    text = grouped_report(4, 6, (np.median, sum, max), "{}")[0]
    with pytest.raises(ValueError, match="line 8 is a row of totals"):
        rows_of(write(text))


def test_an_unlabelled_total_of_only_the_first_orders(write):
    header, *lines = grouped_report(2, 60, [sum] * 3, "{}")[0].splitlines(keepends=True)
    with pytest.raises(ValueError, match="line 2 is a row of totals"):
        rows_of(write("".join([header, lines[60], *lines[:60], *lines[61:-1]])), features=["km", "items"])


def test_two_long_trips_that_are_about_one_sum_are_not_dropped(write):
    bikes = "".join(f"bike,{minutes}\n" for minutes in (19, 22, 15, 22, 24))
    with refuses_to_drop(7):
        targets_of(write(f"vehicle,minutes\n{bikes}van,101\nvan,101\nbike,19\nbike,15\nbike,28\n"), totals="drop")


def orders_of_couriers(rows, couriers):
    rng = np.random.default_rng(rows)
    km, courier = rng.gamma(2, 1.5, rows).round(1), [f"C{each}" for each in rng.integers(couriers, size=rows)]
    minutes = (8 + 3 * km + rng.gamma(2, 2, rows)).round(1)
    return pd.DataFrame({"id": np.arange(rows).astype(str), "courier": courier, "km": km, "minutes": minutes})


@pytest.mark.parametrize("labels", [{"id": "Total"}, {}, {"id": "17", "courier": "C1"}])
@pytest.mark.parametrize("rows", [30, 2000, 400_000])
def test_a_grand_total_sorted_in_among_its_orders(tmp_path, rows, labels):
    orders, at = orders_of_couriers(rows, 5), rows * 2 // 3
    total = pd.DataFrame([{**labels, **orders[["km", "minutes"]].sum().round(1)}])
    pd.concat([orders[:at], total, orders[at:]]).to_csv(path := tmp_path / "orders.csv", index=False)
    with pytest.raises(ValueError, match=f"line {at + 2} is a row of totals"):
        fl.evaluate(fl.stream(path, "minutes", ["km"]), [3, 8], "mae")
    if labels == {"id": "Total"}:  # it looks like a subtotal that does not add up
        with refuses_to_drop(at + 2):
            fl.read(path, "minutes", ["km"], totals="drop")
    else:
        assert rows_of(path, "minutes", ["km"], totals="drop") == orders[["km", "minutes"]].to_numpy().tolist()


@pytest.mark.parametrize("is_on_top", [False, True])
@pytest.mark.parametrize("label", ["Total", None, "17"])
@pytest.mark.parametrize(("rows", "couriers"), [(3000, 30), (3000, 700), (200_000, 5000)])
def test_a_summary_by_courier_at_an_end_of_the_file(tmp_path, rows, couriers, label, is_on_top):
    orders = orders_of_couriers(rows, couriers)
    summary = orders.groupby("courier", as_index=False)[["km", "minutes"]].sum().round(1).assign(id=label)
    table = pd.concat([summary, orders] if is_on_top else [orders, summary])[list(orders)]
    table.to_csv(path := tmp_path / "orders.csv", index=False)
    for totals in (None, "drop"):
        with pytest.raises(ValueError, match="a row of totals") as caught:
            fl.read(path, "minutes", ["km"], totals=totals)
        line = int(re.search(r"line (\d+)", str(caught.value))[1])
        assert table.id.iloc[line - 2] == label or pd.isna(table.id.iloc[line - 2])


def test_counts_by_store_and_their_grand_count(tmp_path):
    orders, parts = orders_of_couriers(3000, 200), []
    for name, own in [*orders.groupby("courier"), ("Grand", orders)]:
        count = pd.DataFrame([{"courier": f"{name} Count", "km": len(own), "minutes": len(own)}])
        parts += [count] if name == "Grand" else [own, count]
    pd.concat(parts).to_csv(path := tmp_path / "orders.csv", index=False)
    with pytest.raises(ValueError, match="line 3202 is a row of totals"):
        fl.read(path, "minutes", ["km"])


def test_a_bulk_order_in_the_last_row_is_an_order(tmp_path):
    orders = orders_of_couriers(30, 3).assign(items=np.arange(30) % 6 + 1, note="")
    orders["value"] = 9 * orders["items"] + np.arange(30) % 7 / 4
    orders.loc[29, ["items", "value", "note"]] = 80, 712.5, "catering"
    orders.to_csv(path := tmp_path / "orders.csv", index=False)
    assert len(fl.read(path, "minutes", ["km", "items", "value"])) == 30


def test_orders_sorted_by_size_are_no_summary(tmp_path):
    """The largest few hold half of the sum, and a flag that two rows have is always half of its own."""
    for seed in range(40):
        rng = np.random.default_rng(seed)
        km = np.sort(rng.lognormal(1, 1.2, 60).round())
        table = {"id": [*range(59), None], "km": km, "rain": np.arange(60) % 30 // 29, "minutes": 3 * km + seed % 3}
        pd.DataFrame(table).to_csv(path := tmp_path / "orders.csv", index=False)
        assert len(fl.read(path, "minutes", ["km", "rain"])) == 60


def summary_of(orders, by, **labels):
    return orders.groupby(by)[["km", "minutes"]].sum().round(1).assign(**labels)


def assert_refused(path, parts, features=("km",)):
    pd.concat(parts)[["id", "courier", "km", "minutes"]].to_csv(path, index=False)
    for totals in (None, "drop"):
        with pytest.raises(ValueError, match="a row of totals"):
            fl.read(path, "minutes", list(features), totals=totals)


@pytest.mark.parametrize("label", ["Total", None, "17"])
@pytest.mark.parametrize("order", ["oab", "abo", "aob", "aoa", "aog", "ago", "oag"])
def test_several_summaries(tmp_path, order, label):
    orders = orders_of_couriers(5000, 6)
    groups = {"a": orders.courier, "b": orders.index // 250, "g": orders.index * 0}
    parts = {key: summary_of(orders, by, id=label, courier="C1") for key, by in groups.items()} | {"o": orders}
    assert_refused(tmp_path / "orders.csv", [parts[key] for key in order])


@pytest.mark.parametrize("is_on_top", [False, True])
@pytest.mark.parametrize("deleted", [5, 200])
@pytest.mark.parametrize(("couriers", "label"), [(6, None), (6, "17"), (100, "Total"), (100, None), (400, "Total")])
def test_deleted_orders_hide_no_summary(tmp_path, couriers, label, deleted, is_on_top):
    orders = orders_of_couriers(3000, couriers)
    parts = [orders[deleted:], summary_of(orders, "courier", id=label, courier="C1")]
    assert_refused(tmp_path / "orders.csv", parts[:: -1 if is_on_top else 1])


@pytest.mark.parametrize("features", [[], ["km"]])
def test_an_unlabelled_summary_of_few_columns(tmp_path, features):
    orders = orders_of_couriers(400, 6)
    assert_refused(tmp_path / "orders.csv", [orders, summary_of(orders, "courier", id="17", courier="C1")], features)


def test_a_summary_may_begin_anywhere_in_a_block(tmp_path, monkeypatch):
    monkeypatch.setattr(textblocks, "LARGEST_BLOCK", 700)
    for rows in range(300, 345):
        orders = orders_of_couriers(rows, 8)
        assert_refused(tmp_path / "orders.csv", [orders, summary_of(orders, "courier", id="17", courier="C1")])


def test_a_grand_total_that_was_pasted_in_twice(tmp_path):
    orders = orders_of_couriers(3000, 5)
    total = summary_of(orders, orders.index * 0, id="17", courier="C1")
    assert_refused(tmp_path / "orders.csv", [orders[:900], total, orders[900:2000], total, orders[2000:]])


@pytest.mark.parametrize("at", [0, 9000, 20_000])
def test_a_grand_count_needs_no_label(tmp_path, at):
    orders = orders_of_couriers(20_000, 40)
    count = pd.DataFrame([{"id": "17", "courier": "C1", "km": 20_000, "minutes": 20_000}])
    assert_refused(tmp_path / "orders.csv", [orders[:at], count, orders[at:]])


@pytest.mark.parametrize("excess", [0, 2])
def test_a_bulk_order_that_meets_the_sum_of_the_items_is_not_dropped(tmp_path, excess):
    orders = orders_of_couriers(3000, 6).assign(items=np.arange(3000) % 5 + 1)
    orders.loc[1500, "items"] = orders["items"].drop(1500).sum() + excess
    orders.to_csv(path := tmp_path / "orders.csv", index=False)
    with refuses_to_drop(1502):
        fl.read(path, "minutes", ["km", "items"], totals="drop")


@pytest.mark.parametrize("features", [[], ["km"]])
@pytest.mark.parametrize("rows", [200, 2000, 20_000])
@pytest.mark.parametrize("labels", [("Average", "Total"), (None, None)], ids=["words", "blanks"])
@pytest.mark.parametrize("layout", ["means first", "sums first", "in pairs"])
def test_a_summary_with_means(tmp_path, layout, labels, rows, features):
    orders = orders_of_couriers(rows, 15)
    means = orders.groupby("courier")[["km", "minutes"]].mean().round(1).assign(id=labels[0], courier="C1")
    both = pd.concat([means, summary_of(orders, "courier", id=labels[1], courier="C1")])
    both = {"means first": both, "sums first": both[::-1], "in pairs": both.sort_index(kind="stable")}[layout]
    assert_refused(tmp_path / "orders.csv", [orders, both], features)


@pytest.mark.parametrize("features", [[], ["km"]])
@pytest.mark.parametrize("has_words", [False, True])
@pytest.mark.parametrize("is_on_top", [False, True])
@pytest.mark.parametrize("in_turns", [False, True])
def test_several_statistics_of_small_groups(tmp_path, in_turns, is_on_top, has_words, features):
    orders = orders_of_couriers(600, 100)
    groups = orders.groupby("courier")[["km", "minutes"]]
    summary = pd.concat(
        groups.agg(how).round(1).assign(id=how if has_words else None, courier="C1") for how in ("mean", "sum", "max")
    )
    parts = [orders, summary.sort_index(kind="stable") if in_turns else summary]
    assert_refused(tmp_path / "orders.csv", parts[:: -1 if is_on_top else 1], features)


@pytest.mark.parametrize("share", [0.03, 0.1])
def test_deleted_orders_hide_no_summary_of_one_column(tmp_path, share):
    orders = orders_of_couriers(4000, 20)
    parts = [orders[int(share * 4000) :], summary_of(orders, "courier", id=None, courier="C1")]
    assert_refused(tmp_path / "orders.csv", parts, [])


@pytest.mark.parametrize("count", [10, 11, 12])
def test_sentinels_that_add_up_to_about_the_orders_are_no_summary(tmp_path, count):
    orders = orders_of_couriers(4000, 20)
    orders.loc[4000 - count :, "minutes"] = round(orders.minutes.sum() / 10.3, -1) - 1
    orders.to_csv(path := tmp_path / "orders.csv", index=False)
    assert len(fl.read(path, "minutes", [])) == 4000

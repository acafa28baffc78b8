"""Files and frames as people really have them."""

import datetime as dt
import gzip
import subprocess
import sys
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import fastloss as fl
from fastloss.reading import textblocks

CLEAN = "id,km,minutes\na,2.5,10\nb,1200.5,4802\nc,-3,0.25\n"
ROWS = [[2.5, 10], [1200.5, 4802], [-3, 0.25]]
COLUMNS = {"id": list("abc"), "km": [2.5, 1200.5, -3], "minutes": [10, 4802, 0.25]}


def rows_of(source, target="minutes", features=("km",), **options):
    return fl.read(source, target, features, **options).block.to_rows().tolist()


def targets_of(source, target="minutes", **options):
    return [row[-1] for row in rows_of(source, target, [], **options)]


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request, monkeypatch):
    if request.param == "many blocks":
        monkeypatch.setattr(textblocks, "LARGEST_BLOCK", 128)


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'id,km,minutes\na,"2,5",10\nb,"1200,5",4802\nc,-3,"0,25"\n',
    "thousands points": "id;km;minutes\na;2,5;10\nb;1.200,5;4.802\nc;-3;0,25\n",
    "thousands commas": 'id,km,minutes\na,2.5,10\nb,"1,200.5","4,802"\nc,-3,.25\n',
    "thousands spaces": "id;km;minutes\na;2,5;10\nb;1\xa0200,5;4 802\nc;−3;0,25\n",
    "exponents": "id,km,minutes\na,2.5E+00,1e1\nb,+1200.5,4802.\nc,-3,25e-2\n",
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "header case and spaces": CLEAN.replace("km,minutes", " KM ,Minutes\xa0"),
    "title rows": "Minutes\nexported 2026-03-01, by km\n\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nb", "\n\n,,\n  \nb") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": CLEAN.replace("\n", ",\n").replace("minutes,", "minutes"),
    "trailing separator in the header": CLEAN.replace("minutes", "minutes,"),
    "quoted": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.split()),
    "spaces after separators": CLEAN.replace(",", ", ").replace("2.5", '"2.5"'),
    "line breaks in text": CLEAN.replace("a,", '"a\n7,8\n",'),
    "an inch mark": CLEAN.replace("a,", '12" pizza,'),
    "an inch mark and line breaks": CLEAN.replace("a,", '12" pizza,').replace("c,", '"ring\ntwice",'),
    "text after a quote": CLEAN.replace("c,", '"Daisy" Ltd,') + "\n",
    "a customer called Total": CLEAN.replace("c,", "Total Wine,"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_ordinary_files_read_as_the_clean_one(write, form):
    assert rows_of(write(SAVED_AS[form])) == ROWS


@pytest.mark.parametrize(
    "form",
    ["clean", "crlf", "cr", "thousands points", "empty rows", "line breaks in text", "an inch mark and line breaks"],
)
def test_rows_and_lines_across_blocks(write, blocks, form):
    header, body = SAVED_AS[form][:13], SAVED_AS[form][13:]
    text = header + body * 60
    assert rows_of(write(text), threads=3) == ROWS * 60
    line, delimiter = len(text.splitlines()) + 1, header[2]
    for cell, problem in [("NEW", "holds 'NEW'"), ("", "has a missing value")]:
        with pytest.raises(ValueError, match=f"orders.csv, line {line}: column 'km' {problem}"):
            rows_of(write(text + delimiter.join(["z", cell, "1"]) + body))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
@pytest.mark.parametrize("title", ["", "Заказы за март;\r\n;\r\n"])
def test_a_russian_export(write, encoding, title):
    orders = fl.read(write(title + "км;минуты\r\n2,5;10\r\n", encoding=encoding), "Минуты", ["км"])
    assert fl.evaluate(orders, {"км": 4, "intercept": 0}, "mae") == 0


def test_western_encodings(write):
    text = "km;durée;Größe\n2,5;10;groß\n"
    orders = fl.read(write(text, encoding="cp1252"), "durée", categorical=["größe"], intercept=False)
    assert orders.names == ("km", "Größe=groß")
    assert rows_of(write(CLEAN, encoding="utf-16-le")) == ROWS


def test_an_encoding_that_shows_only_late_is_named(write):
    late = write("minutes,city\n" + "2,Rome\n" * 20_000 + "2,Köln\n")
    assert fl.read(late, "minutes", categorical={"city": ["Rome", "Köln"]}).names[0] == "city=Köln"
    path = write("km,minutes,city\n" + "1,2,Rome\n" * 9000 + "1,2,Köln\n", encoding="cp1252")
    assert len(fl.read(path, "minutes", ["km"])) == 9001
    with pytest.raises(ValueError, match=r"line 9002.*encoding="):
        fl.read(path, "minutes", categorical=["city"])
    assert "city=Rome" in fl.read(path, "minutes", categorical=["city"], encoding="cp1252").names


@pytest.mark.parametrize(("delimiter", "late"), [(",", "2.6"), (";", "2,6")])
def test_types_are_not_guessed_from_the_first_rows(write, delimiter, late):
    text = "km,minutes\n" + "2,10\n" * 30_000 + "late,13\n"
    assert (
        fl.evaluate(fl.read(write(text.replace(",", delimiter).replace("late", late)), "minutes"), [5, 0], "max") == 0
    )


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/A", "NaN ", "nULL", "-", "#N/A", '""'])
def test_missing_values_are_never_lost_silently(write, cell):
    path = write(f"km,minutes\n{cell},10\n3,15\n")
    with pytest.raises(ValueError, match="line 2: column 'km' has a missing value"):
        fl.read(path, "minutes")
    orders = fl.read(path, "minutes", missing="drop")
    assert (len(orders), orders.dropped) == (1, 1)


@pytest.mark.parametrize("row", ["a,,", ",NA,NA"])
def test_a_row_that_lacks_only_the_wanted_values_is_an_order(write, row):
    assert fl.read(write(f"id,km,minutes\n{row}\n,,\nb,1,2\n"), "minutes", ["km"], missing="drop").dropped == 1


def test_a_trailing_comma_does_not_shift_the_columns(write):
    assert rows_of(write("km,minutes,tip\n2,10,1,\n3,15,0,\n")) == [[2, 10], [3, 15]]


def test_numbers_that_read_both_ways(write):
    assert rows_of(write("km,minutes\n1.200,5\n")) == [[1.2, 5]]
    path = write("km;minutes\n1.200;5\n")
    with pytest.raises(ValueError, match=r"'1.200' in column 'km'.*decimal="):
        rows_of(path)
    assert (rows_of(path, decimal="."), rows_of(path, decimal=",")) == ([[1.2, 5]], [[1200, 5]])
    assert rows_of(write("km;minutes\n" + "1,200;5\n" * 20_000 + "0,5;1\n"))[0] == [1.2, 5]


def test_one_column_with_decimal_commas(write):
    assert targets_of(write("minutes\n2,5\n3\n")) == [2.5, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("km,minutes\n", "has no rows"),
        ("kms,minutes\n1,2\n", "no column 'km'; its columns are 'kms', 'minutes'"),
        ("km minutes\n1 2\n", "delimiter="),
        ("km,km,minutes\n1,2,3\n", "2 columns called 'km'"),
        ("km,minutes\n1,2\nNEW,3\n", "line 3: column 'km' holds 'NEW'.*missing_values="),
        ("km,minutes\n1,2\ninf,3\n", "line 3: column 'km' is infinite"),
        ("km,minutes\n1,2\n2,5,10\n", "line 3 has 3 values"),
        ("km,minutes,tip\n1,2,\n2,5,10,\n", "line 3 has 4 values"),
        ("km,minutes,tip\n1,2,3\n1,2", "line 3 has 2 values"),
        ("km;minutes\n2,5;1\n2,5;1\n3.5;1\n", "line 4: column 'km' holds '3.5'.*decimal="),
        ('km,minutes,note\n1,2,"oops\n3,4,x\n5,6,y\n', "line 2 has a quote"),
        ('km,minutes,note\n1,2,"oops\n3,4,x\n5,6,"y"\n', "line 2 has a quote"),
        ("id,km,minutes\na,1,2\nb,3,4\nTotal,4,6\n,,\n", "line 4 is a row of totals"),
        ("id,km,minutes\na,1,2\nb,3,4\nОбщий итог,4,6\nMean,2,3\n", "line 4 is a row of totals"),
        ("km,minutes,\n2,10,\n3,5,15,\n", "line 3 has 4 values"),
        ('km\tminutes\tnote\n1\t5\t"ring\n2\t10\tok\n3\t15\tpizza 12"\n', "line 2 has a quote"),
        ("km,minutes\n1,24:18\n", "line 2.*'24:18', which is ambiguous"),
        ("km,minutes\n1,00:24:18\n1,24.3\n", "line 3.*not a duration"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\xff\xfe", "orders.csv"),
    ],
)
def test_bad_files_are_refused_by_their_cause(write, text, message):
    with pytest.raises(ValueError, match=message):
        rows_of(write(text))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decimal": ";"}, "decimal must be"),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"timezone": "Mars/Olympus"}, "unknown timezone"),
        ({"sep": ";"}, "unknown option 'sep'"),
        ({"sample_weight": [1, 2, 3]}, "must name a column"),
        ({"features": ["item_*"]}, "no column matches"),
        ({"features": ["km", "KM"]}, "more than once"),
    ],
)
def test_bad_options_are_refused(write, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rows_of(write(CLEAN), **options)


def test_bad_sources_are_refused(tmp_path, write):
    with pytest.raises(ValueError, match="no file matches"):
        rows_of(tmp_path / "none*.csv")
    with pytest.raises(TypeError, match="cannot read orders from ndarray"):
        rows_of(np.zeros((2, 2)))
    for name in ("a.parquet", "a.arrow", "a.xlsx", "a.csv.gz", "a.csv.zip"):
        with pytest.raises(ValueError, match=f"cannot read .*{name}"):
            rows_of(write(CLEAN, name))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_every_format_and_frame(tmp_path, write):
    table = pa.table(COLUMNS)
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=2)
    pa.feather.write_feather(table, tmp_path / "a.feather")
    with pa.ipc.new_stream(tmp_path / "a.arrows", table.schema) as writer:
        writer.write_table(table)
    write(gzip.compress(SAVED_AS["tabs"].encode("utf-16")), "a.TSV.GZ")
    workbook(tmp_path / "a.xlsx", Orders=[list(COLUMNS), *zip(*COLUMNS.values(), strict=True)])
    frames = [COLUMNS, table, pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS, strict=False)]
    frames += [frames[-1].lazy(), frames[2].astype(str), frames[2].astype(object), frames[2].convert_dtypes()]
    for source in [*tmp_path.iterdir(), *frames]:
        assert rows_of(source) == ROWS
    assert rows_of(tmp_path) == rows_of(tmp_path / "a.*") == ROWS * 5


def test_globs_count_their_files_in_order(tmp_path, write):
    for number in (10, 2, 1):
        write(f"minutes\n{number}\n", f"part-{number}.csv")
    assert targets_of(tmp_path / "*.csv") == [1, 2, 10]
    write("minutes\n1\nx\n", "part-3.csv")
    with pytest.raises(ValueError, match=r"part-3.csv, line 3"):
        targets_of(tmp_path / "*.csv")


def test_typed_columns():
    table = pa.table(
        {"flag": [True, False], "price": pa.array([0.1, 2.3]).cast(pa.decimal128(4, 1)), "y": pa.array([1, 2], "uint8")}
    )
    assert rows_of(table, "y", None) == [[1, 0.1, 1], [0, 2.3, 2]]
    with pytest.raises(ValueError, match="use Between"):
        targets_of({"minutes": [dt.datetime(2026, 1, 1)]})


def test_workbooks(tmp_path):
    orders = [
        ["March"],
        [],
        [None, "KM", "minutes"],
        [None, 2.5, dt.time(0, 24, 18)],
        [],
        [None, "1200,5", dt.timedelta(hours=25)],
    ]
    path = workbook(tmp_path / "a.xlsx", Notes=[["km"]], March=orders)
    assert rows_of(path) == [[2.5, 24.3], [1200.5, 1500]]
    workbook(path, March=orders, April=[["km", "minutes"], [], [1, 2], ["NEW", 3]])
    with pytest.raises(ValueError, match=r"'March', 'April'.*sheet="):
        rows_of(path)
    assert len(rows_of(path, sheet=0)) == 2
    with pytest.raises(ValueError, match="line 4: column 'km' holds 'NEW'"):
        rows_of(path, sheet="April")
    with pytest.raises(ValueError, match="no sheet 'May'"):
        rows_of(path, sheet="May")


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("00:24:18", 24.3),
        ("0 days 00:24:18", 24.3),
        ("0:24:18.6", 24.31),
        ("25:00:00", 1500),
        ("-00:10:00", -10),
        ("-1 days +23:50:00", -10),
        ('"1 day, 0:01:00"', 1441),
        ("PT24M18S", 24.3),
    ],
)
def test_durations_as_text(write, text, minutes):
    assert targets_of(write(f"km,minutes\n1,{text}\n2,\n"), missing="drop") == [pytest.approx(minutes, rel=1e-15)]


def test_typed_durations():
    assert targets_of(pd.DataFrame({"minutes": pd.to_timedelta(["00:24:18", None])}), missing="drop") == [24.3]


SPAN = fl.Between("start", "end")


@pytest.mark.parametrize(
    ("start", "end", "timezone", "outcome"),
    [
        ("2026-03-29 01:50", "2026-03-29T03:10:30", None, 80.5),
        ("2026-03-29 01:50", "2026-03-29 03:10", "Europe/Berlin", 20),
        ("2026-03-29T01:50:00+01:00", "2026-03-29T01:10:00Z", None, 20),
        ("2026-03-29 01:50", "2026-03-29 01:10:00 UTC", "Europe/Berlin", 20),
        ("2026-03-29 01:50", "2026-03-29T01:10:00Z", None, "line 3: column 'start'.*timezone="),
        ("2026-10-25 01:50", "2026-10-25 02:30", "Europe/Berlin", "line 3: column 'end'.*showed twice"),
        ("01/02/2026 10:00", "2026-02-01 10:30", None, "line 3: column 'start'.*date_format="),
        ("yesterday", "2026-02-01 10:30", None, "line 3: column 'start'.*ISO 8601"),
        ("2026-03-29 01:50", "", None, "line 3.*missing"),
    ],
)
def test_the_time_between_two_columns(write, start, end, timezone, outcome):
    path = write(f"start,end\n2026-01-01,2026-01-02\n{start},{end}\n")
    if isinstance(outcome, str):
        with pytest.raises(ValueError, match=outcome):
            targets_of(path, SPAN, timezone=timezone)
    else:
        assert targets_of(path, SPAN, timezone=timezone) == [1440, outcome]


def test_typed_timestamps():
    frame = pd.DataFrame({"start": pd.to_datetime(["2026-03-29 01:50"]), "end": pd.to_datetime(["2026-03-29 03:10"])})
    assert targets_of(frame, SPAN, timezone="Europe/Berlin") == [20]
    assert targets_of(frame.apply(lambda column: column.dt.tz_localize("Europe/Berlin")), SPAN) == [20]


DAYS = {"km": [1, 2, 3, 1, 2, 4], "day": ["Thu", "Fri", "Sat", "Sat", "Thu", "Fri"]}
DAYS["minutes"] = [3 * km + {"Fri": 10, "Sat": 15, "Thu": 8}[day] for km, day in zip(*DAYS.values(), strict=True)]


@pytest.mark.parametrize("frame", [dict, lambda d: pd.DataFrame(d).astype({"day": "category"}), pl.DataFrame])
def test_categories(frame):
    weights = fl.fit(fl.read(frame(DAYS), "minutes", ["km"], categorical=["day"]), "mae").weights
    assert dict(weights) == {"km": 3, "day=Sat": 5, "day=Thu": -2, "intercept": 10}
    assert weights.categories["day"].baseline == "Fri"
    fixed = fl.read(frame(DAYS), "minutes", categorical={"day": ["Thu", "Sat", "Fri", "Sun"]})
    assert fixed.names == ("km", "day=Sat", "day=Fri", "day=Sun", "intercept")
    with pytest.raises(ValueError, match="row 0: column 'day' holds 'Thu'"):
        fl.read(frame(DAYS), "minutes")
    with pytest.raises(ValueError, match="row 2: column 'day' holds the unseen level 'Sat'"):
        fl.read(frame(DAYS), "minutes", categorical={"day": ["Thu", "Fri"]})


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("rows", [[0, 2], [2, 3], [0], [5, 4, 3]])
def test_weights_score_a_file_with_other_levels(intercept, rows):
    options = {"categorical": ["day"], "intercept": intercept}
    weights = fl.fit(fl.read(DAYS, "minutes", **options), "mae").weights
    assert fl.evaluate(fl.read(pd.DataFrame(DAYS).iloc[rows], "minutes", **options), weights, "max") == 0
    with pytest.raises(ValueError, match="the level 'Mon', which these weights have never seen"):
        fl.evaluate(fl.read(DAYS | {"day": ["Mon", *DAYS["day"][1:]]}, "minutes", **options), weights, "mae")


def test_levels(write):
    path = write("zone,minutes\n10,1\n 2 ,2\n,3\n9,\n2,5\n")
    orders = fl.read(path, "minutes", categorical=["zone"], missing="drop")
    assert (orders.names, orders.dropped) == (("zone=10", "intercept"), 2)
    with pytest.raises(ValueError, match="line 4: column 'zone' has a missing value"):
        fl.read(path, "minutes", categorical=["zone"])
    assert len(fl.read(write("zone,minutes\nNA,1\nEU,2\n"), "minutes", categorical={"zone": ["EU", "NA"]})) == 2
    with pytest.raises(ValueError, match="both 'Thu' and 'thu'"):
        fl.read(write("day,minutes\nThu,1\nthu,2\n"), "minutes", categorical=["day"])


def test_patterns_and_row_weights(write):
    orders = fl.read(write("item_1,n,y,item_2\n1,3,1,0\n1,1,5,0\n"), "y", ["item_*"], sample_weight="n")
    assert orders.names == ("item_1", "item_2", "intercept")
    assert fl.evaluate(orders, [0, 0, 0], "mae") == 2


def test_reading_numbers_does_not_import_pandas(write):
    code = (
        f"import sys, fastloss; fastloss.read({str(write(CLEAN))!r}, 'minutes', ['km']); print('pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_what_pandas_writes_reads_as_its_frame_does(write):
    frame = pd.DataFrame({"zone": [1, 2, None, 2], "rain": [True, False, True, True], "minutes": [1, 2, 3, 4]})
    options = {"features": None, "categorical": {"zone": [1, 2]}, "missing": "drop"}
    for source in (frame, write(frame.to_csv(index=False))):
        misses = fl.residuals(fl.read(source, "minutes", **options), {"zone=2": 100, "rain": 10, "intercept": 0})
        np.testing.assert_array_equal(misses, [9, 98, np.nan, 106])


def test_pandas_bins_periods_and_sparse_columns():
    frame = pd.DataFrame({"bin": pd.cut([1, 7], [0, 5, 9]), "month": pd.period_range("2026-01", periods=2, freq="M")})
    frame = frame.assign(km=pd.arrays.SparseArray([0.0, 2.0]), minutes=[1, 2])
    assert fl.read(frame, "minutes", categorical=["bin", "month"]).names[:3] == ("bin=(5, 9]", "month=2026-02", "km")


def test_a_title_that_holds_the_target_is_not_the_header(write):
    assert rows_of(write("Unit,minutes\nkm,lights,minutes\n1,2,3\n"), features=None) == [[1, 2, 3]]


def test_a_weight_that_another_baseline_shifts_is_not_varied_blindly():
    weights = fl.fit(fl.read(DAYS, "minutes", categorical=["day"]), "mae").weights
    orders = fl.read(pd.DataFrame(DAYS).iloc[[0, 2]], "minutes", categorical=["day"])
    assert fl.sweep(orders, weights, "km", "mae").best_value == 3
    for ask in (
        lambda: fl.sweep(orders, weights, "day=Thu", "mae"),
        lambda: fl.grid(orders, weights, {"intercept": [10]}),
    ):
        with pytest.raises(ValueError, match="counts from the level 'Fri'"):
            ask()


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("opened", [fl.read, fl.stream])
@pytest.mark.parametrize(("km", "problem"), [("", "has a missing value"), ("inf", "is infinite")])
def test_the_first_bad_row_is_named_whatever_its_column(write, opened, km, problem):
    path = write(f"day,km,minutes\nMon,1,10\nMon,{km},12\n" + "Tue,3,14\n" * 40 + ",4,17\n")
    with pytest.raises(ValueError, match=f"line 3: column 'km' {problem}"):
        fl.fit(opened(path, "minutes", ["km"], categorical=["day"]), "mse")


def test_opening_a_stream_parses_its_first_block_once(write):
    path = write("out,in,km\n13.01.2026 10:00,13.01.2026 10:20,3\n")
    with mock.patch("pyarrow.csv.read_csv", wraps=pa.csv.read_csv) as parse:
        orders = fl.stream(path, fl.Between("out", "in"), ["km"], decimal=".")
    assert (parse.call_count, fl.evaluate(orders, [0, 0], "mae")) == (1, 20)


def test_a_level_padded_with_a_nul_is_not_taken_for_another():
    with pytest.raises(ValueError, match=r"has both 'Sun' and 'Sun\\x00'"):
        fl.read({"day": ["Sun", "Sun\0"], "minutes": [1, 2]}, "minutes", categorical=["day"])

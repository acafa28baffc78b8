"""Every type of column, through `Dataset` and through `read`: converted rightly, or refused by name."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from pytest import approx

import fastloss as fl

NAN = np.nan


class Offered:
    """It has nothing but Arrow's stream interface."""

    def __init__(self, stream):
        self._stream = stream

    def __arrow_c_stream__(self, requested_schema=None):
        return self._stream.__arrow_c_stream__(requested_schema)


WAYS = {
    "read": lambda column: fl.read({"km": column, "y": np.zeros(3)}, "y", missing="drop"),
    "a column": lambda column: fl.Dataset(column, np.zeros(3), ["km"], missing="drop"),
    "a mapping": lambda column: fl.Dataset({"km": column}, np.zeros(3), missing="drop"),
}
NUMBER_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)] + ["float32", "float64"]
PLAIN = pa.array([5, None, 7])
MINUTES = np.array([5, "NaT", 7], "m8[m]")

# Each holds 5, a missing value, and 7.
COLUMNS = {
    **{kind: PLAIN.cast(kind) for kind in NUMBER_TYPES},
    "float16": pa.array(np.array([5, 0, 7], np.float16), mask=np.array([False, True, False])),
    **{kind.__name__: pa.array([Decimal(5), None, 7], kind(5, 2)) for kind in (pa.decimal32, pa.decimal64)},
    **{kind.__name__: pa.array([Decimal(5), None, 7], kind(5, 2)) for kind in (pa.decimal128, pa.decimal256)},
    **{
        str(kind): pa.array(["5", None, "7"], kind)
        for kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())
    },
    "fixed binary": pa.array([b"5", None, b"7"], pa.binary(1)),
    **{f"duration {unit}": pa.array(MINUTES.astype(f"m8[{unit}]")) for unit in ("s", "ms", "us", "ns")},
    **{
        str(kind): pa.array([dt.time(0, 5), None, dt.time(0, 7)], kind)
        for kind in (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"))
    },
    "interval": pa.array([(0, 1, -1435 * 60 * 10**9), None, (0, 0, 420 * 10**9)], pa.month_day_nano_interval()),
    "dictionary": PLAIN.dictionary_encode(),
    "a null in the dictionary": PLAIN.dictionary_encode(null_encoding="encode"),
    "run ends": pc.run_end_encode(pa.array([5, 5, 5, None, 7, 7]))[2:5],
    "a slice": pa.array([*range(11), 5, None, 7])[11:],
    "chunks": pa.chunked_array([[], [5], [None, 7]], pa.int8()),
    "a stream": Offered(pa.chunked_array([PLAIN])),
    **{
        f"masked {kind}": np.ma.array([5, 6, 7], kind, mask=[0, 1, 0]) for kind in (int, ">f4", "g", "U1", "O", "m8[m]")
    },
    **{f"NumPy {kind}": np.array([5, NAN, 7], kind) for kind in ("f2", ">f8", "g", "O")},
    **{f"NumPy {kind}": np.array(["5", "", "7"], kind) for kind in "UST"},
    **{f"NumPy {unit}": MINUTES.astype(f"m8[{unit}]") for unit in ("m", "10s", "ns", "ps")},
    "objects": [Fraction(5), pd.NA, np.float32(7)],
    "objects and text": [Decimal(5), NAN, " 7 "],
    "timedeltas": [np.timedelta64(5, "m"), pd.NaT, dt.timedelta(minutes=7)],
    **{
        f"pandas {kind}": pd.Series([5, None, 7], dtype=kind)
        for kind in ("Int8", "Float32", "category", "string", "Sparse[float]", "uint16[pyarrow]")
    },
    **{
        f"polars {kind}": pl.Series([5, None, 7]).cast(kind)
        for kind in (pl.Int16, pl.Int128, pl.String, pl.Decimal(9, 3))
    },
    "polars categories": pl.Series(["5", None, "7"], dtype=pl.Categorical),
    "polars objects": pl.Series([5, None, Decimal(7)], dtype=pl.Object),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", COLUMNS)
def test_types_that_hold_numbers(kind, way):
    np.testing.assert_array_equal(fl.predict(WAYS[way](COLUMNS[kind]), [1, 0]), [5, NAN, 7])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "column",
    [
        pa.array([False] * 9 + [True, None, False])[9:],
        pa.array([3, None, 0], pa.bool8()),
        pd.array([True, None, False]),
        [True, None, 0.0],
        ["TRUE", "", "false"],
    ],
)
def test_truth_values(column, way):
    np.testing.assert_array_equal(fl.predict(WAYS[way](column), [1, 0]), [1, NAN, 0])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("column", "named"),
    [
        (pa.array([1, 2, 3], pa.timestamp("s")), "timestamp"),
        (pa.array([1, 2, 3], pa.date32()), "date32"),
        (pa.array([[1], [2], [3]]), "list"),
        (pa.array([[1], [2], [3]], pa.list_(pa.int8(), 1)), "fixed_size_list"),
        (pa.array([[(1, 2)]] * 3, pa.map_(pa.int8(), pa.int8())), "map"),
        (pa.UnionArray.from_sparse(pa.array([0] * 3, pa.int8()), [PLAIN]), "union"),
        (pa.array([b"0" * 16] * 3, pa.uuid()), "uuid"),
        (pa.array([b"\xff"] * 3), "not text"),
        (pa.array([(1, 0, 0)] * 3, pa.month_day_nano_interval()), "months"),
        (np.array([1, 2, 3], "m8[M]"), r"timedelta64\[M\]"),
        (np.array([1, 2, 3], "M8[h]"), "datetime64|timestamp"),
        (np.array([1, 2, 3], complex), "complex128"),
        (np.zeros(3, "i4,i4"), "f0"),
        (pd.Series(pd.period_range("2026-01", periods=3, freq="M")), "2026-01"),
        (pl.Series([dt.date(2026, 1, 1)] * 3), "date32"),
    ],
)
def test_types_that_hold_none(column, named, way):
    with pytest.raises(ValueError, match=f"column 'km'.*({named})"):
        WAYS[way](column)


def test_a_fault_in_a_later_chunk_has_its_own_row():
    with pytest.raises(ValueError, match="row 2: column 'y' holds 'x'"):
        fl.Dataset(None, pa.chunked_array([["1", "2"], ["x"]]))


@pytest.mark.parametrize("offer", [Offered, pa.Table.to_reader, lambda table: table.to_batches()[0]])
def test_any_arrow_stream(offer):
    table = pa.table({"km": [1, 2, 3], "y": [3, 6, 10]})
    for orders in (
        fl.read(offer(table), "y"),
        fl.stream(offer(table), "y"),
        fl.Dataset(offer(table[:3].select([0])), table["y"]),
    ):
        assert fl.fit(orders, "mse", fixed={"km": 3}).weights["intercept"] == approx(1 / 3)


def test_series_with_different_indexes_are_not_paired():
    km = pd.Series([1.0, 2, 3])
    with pytest.raises(ValueError, match="indexes of column 'km' and column 'y' differ"):
        fl.read({"km": km, "y": km[::-1]}, "y")


@pytest.mark.parametrize("name", [None, "id"])
def test_a_stored_index_is_no_feature(tmp_path, name):
    frame = pd.DataFrame({"km": [1.0, 2, 4], "y": [9.0, 14, 15]}, index=pd.Index([7, 3, 4], name=name))
    frame.to_parquet(tmp_path / "a.parquet")
    pa.feather.write_feather(table := pa.Table.from_pandas(frame), tmp_path / "a.feather")
    sources = [*tmp_path.iterdir(), table, table.to_reader()]
    if name is None:
        frame.to_csv(tmp_path / "a.csv")
        sources += [tmp_path / "a.csv", pd.read_csv(tmp_path / "a.csv"), pl.read_parquet(tmp_path / "a.parquet")]
    assert {fl.read(source, "y").names for source in sources} == {("km", "intercept")}
    assert fl.Dataset(table, frame.y).names == ("km", "y", "intercept")
    assert name is None or fl.read(tmp_path / "a.parquet", "y", ["id"]).names == ("id", "intercept")


def test_a_lazy_frame_is_worked_out_once():
    calls = []
    frame = pl.LazyFrame({"y": [1.0, 2, 9]}).map_batches(lambda rows: calls.append(1) or rows)
    assert (fl.fit(fl.stream(frame, "y"), "mae").weights["intercept"], len(calls)) == (2, 1)


def targets_of(*given, **options):
    return fl.read(*given, **options).block.to_rows()[:, -1].tolist()


def test_numbers_among_text_keep_their_own_marks():
    assert targets_of({"y": [1.234, "2,5", Decimal("1.500"), 1e-7, 3]}, "y", decimal=",") == [1.234, 2.5, 1.5, 1e-7, 3]


DURATIONS = {
    "PT24.3M": 24.3,
    "PT0,5H": 30,
    "P1W": 10080,
    "P1.5D": 2160,
    "P0Y0M0DT0H24M18S": 24.3,
    "P-1DT23H55M0S": -5,
    "-P1DT1M": -1441,
    "PT-6H3M": -357,
    "+PT90S": 1.5,
    "P0000-00-01T00:24:18": 1464.3,
    "P00000000T002418": 24.3,
    "00:24:18": 24.3,
    "-1 days +23:50:00": -10,
}


def test_every_form_of_duration_in_one_column_as_a_feature_too():
    orders = fl.read({"eta": list(DURATIONS), "took": list(DURATIONS)}, "took")
    assert orders.block.to_rows().T.tolist() == [approx(list(DURATIONS.values()), rel=1e-15)] * 2


@pytest.mark.parametrize(
    ("text", "cause"), [("P1M", "no fixed length"), ("P1Y", "no fixed length"), ("PT", "not a duration")]
)
def test_durations_without_a_length(text, cause):
    with pytest.raises(ValueError, match=f"row 1.*{cause}"):
        fl.read({"took": ["PT1M", text]}, "took")


SPAN = fl.Between("out", "back")


@pytest.mark.parametrize(
    "back",
    [
        "2026-01-31T23:50:30",
        "20260131T235030",
        "2026-W05-6T23:50:30",
        "2026-031T23:50:30",
        "2026-01-31T23:50,5",
        "2026-01-31 23:50:30,000000000",
        "2026/1/31 23:50:30",
        "31.01.2026 23:50:30",
        "31.1.2026, 23:50:30",
        "31-01-2026 23:50:30",
        "1/31/2026 11:50:30 PM",
    ],
)
def test_forms_of_a_timestamp(back):
    assert targets_of({"out": [dt.datetime(2026, 1, 31)], "back": [back]}, SPAN) == [1430.5]


@pytest.mark.parametrize(
    ("out", "back", "minutes"),
    [
        ("1/13/2016 12:05 AM", "1/13/2016 12:05 PM", 720),
        ("2026-01-31T23:00", "2026-01-31T24:00", 60),
        ("31.01.2026 10:00 -00:30", "2026-01-31T10:30Z", 0),
        ("31.01.2026 10:00 +0530", "20260131T0430Z", 0),
        ("05.05.2026 10:00", "06.06.2026 10:00", 32 * 1440),
        ("0001-01-01", "9999-12-31", 3_652_058 * 1440),
    ],
)
def test_spans(out, back, minutes):
    assert targets_of({"out": [out], "back": [back]}, SPAN) == [minutes]


@pytest.mark.parametrize("opened", [fl.read, fl.stream])
@pytest.mark.parametrize(("late", "minutes"), [("13/02/2026 9:00", 1440), ("02/13/2026 9:00", 31 * 1440)])
def test_the_whole_column_settles_the_order_of_day_and_month(write, opened, late, minutes):
    rows = "out,back\n" + "01/02/2026 9:00,02/02/2026 9:00\n" * 20_000
    paths = [write(rows, "a.csv"), write(f"{rows}{late},{late}\n", "b.csv")]
    assert fl.evaluate(opened(paths, SPAN), [0], "max") == minutes
    with pytest.raises(ValueError, match=r"a.csv, line 2.*date_format="):
        fl.evaluate(opened(paths[0], SPAN), [0], "max")
    assert fl.evaluate(opened(paths[0], SPAN, date_format="%d/%m/%Y %H:%M"), [0], "max") == 1440


def test_dates_that_need_a_format_or_are_none():
    short = {"out": ["13.01.26 9:00"], "back": ["14.01.26 9:00"]}
    assert targets_of(short, SPAN, date_format="%d.%m.%y %H:%M") == [1440]
    assert targets_of({"out": ["1 Feb 2026"], "back": ["2 Feb 2026"]}, SPAN, date_format="%d %b %Y") == [1440]
    for table in (
        short,
        *({"out": ["13.01.2026"], "back": [each]} for each in ("31.02.2026", "01.13.2026", "1/2/2026")),
    ):
        with pytest.raises(ValueError, match="date_format="):
            fl.read(table, SPAN)


def test_far_timestamps_do_not_wrap(tmp_path):
    table = pa.table({"out": [dt.datetime(2024, 1, 1)], "back": [dt.datetime(9999, 12, 31)]})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    minutes = (dt.datetime(9999, 12, 31) - dt.datetime(2024, 1, 1)).total_seconds() / 60
    for source in (table, tmp_path / "a.parquet"):
        assert targets_of(source, SPAN) == targets_of(source, SPAN, timezone="Europe/Berlin") == [minutes]


def test_clocks_still_change_after_2037():
    night = {"out": ["2038-03-28 01:50"], "back": ["2038-03-28 03:10"]}
    assert targets_of(night, SPAN, timezone="Europe/Berlin") == [20]


def test_more_spellings_of_a_missing_value(write):
    path = write("km,day,y\nNEW,a,1\n2,new ,2\n-999.0,a,3\n4,a,5\n")
    for source in (path, {"km": ["NEW", 2, -999, 4], "day": ["a", "new", "a", "a"], "y": [1, 2, 3, 5]}):
        assert targets_of(source, "y", categorical=["day"], missing="drop", missing_values=["NEW", -999]) == [5]
    assert targets_of({"y": np.array([-99.9, 1], np.float32)}, "y", missing="drop", missing_values=-99.9) == [1]
    assert targets_of({"y": ["01:39:00"]}, "y", missing_values=[99]) == [99]
    assert targets_of(write("y\n9.999\n0.5\n", "b.csv"), "y", missing_values=["9,999"]) == [9.999, 0.5]
    with pytest.raises(ValueError, match="line 2: column 'km' has a missing value"):
        fl.read(path, "y", ["km"], missing_values="NEW")


@pytest.mark.parametrize(
    ("cells", "is_hinted"),
    [
        (["Mon", "Tue"], True),
        (["1", "2", "NEW"], False),
        (["2 km", "3 km"], False),
        ([f"A{i}" for i in range(500)], False),
    ],
)
def test_only_levels_get_the_hint_to_be_a_category(cells, is_hinted):
    with pytest.raises(ValueError, match="not a number") as refusal:
        fl.read({"x": cells, "y": [1] * len(cells)}, "y")
    assert ("categorical=" in str(refusal.value)) == is_hinted


def test_the_target_is_no_feature():
    for options in ({"features": ["km", "Y"]}, {"categorical": ["y"]}):
        with pytest.raises(ValueError, match="'y' is the target"):
            fl.read({"km": [1], "y": [2]}, "y", **options)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (lambda: pl.LazyFrame({"y": ["a"]}).cast(pl.Int64), "conversion from `str`"),
        (lambda: pl.LazyFrame({"y": [1]}).select("z"), 'column "z"'),
        (lambda: pl.scan_csv("no-such-file.csv"), "no-such-file"),
        (lambda: pytest.importorskip("duckdb").sql("select x::int y from (values ('a')) t(x)"), "convert string 'a'"),
    ],
)
def test_a_lazy_frame_that_fails_names_the_cause(query, cause):
    for opened in (lambda frame: fl.read(frame, "y"), lambda frame: fl.Dataset(frame, [1])):
        with pytest.raises(ValueError, match=f"cannot work out the dataframe: .*{cause}"):
            opened(query())

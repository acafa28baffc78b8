"""No row is lost or invented: headers, folders, workbooks, encodings, and files that change."""

import os
import zipfile
from unittest import mock

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import fastloss as fl
from fastloss.reading import textblocks

from .test_reading import rows_of, targets_of, workbook


def both_forms(write, tmp_path, text):
    def cell(word):
        return float(word) if word.replace(".", "", 1).isdigit() else word or None

    return write(text), workbook(
        tmp_path / "a.xlsx", Orders=[list(map(cell, line.split(","))) for line in text.split("\n")]
    )


@pytest.mark.parametrize(
    "above",
    [
        "km,minutes\n1,10\n2,25\n",
        "1,10,0\n",
        "zone,x,y,minutes\nNorth,a,b,10\n",
        "minutes\n00:10:00\n",
        "a,30\nb,40\nc,50\n",
    ],
)
def test_orders_above_the_header_are_not_dropped_unseen(write, tmp_path, above):
    for path in both_forms(write, tmp_path, above + "km,minutes,rain\n4,40,0\n"):
        with pytest.raises(ValueError, match=r"line \d looks like an order.*header="):
            rows_of(path, features=["km", "rain"])
        assert rows_of(path, features=["km", "rain"], header=above.count("\n") + 1) == [[4, 0, 40]]


ORDERS = "id,zone,km,minutes\nA3,North,1,10\nA4,South,2.5,25\nA5,North,4,31\n"
NAMED = "name,km,minutes\nAnna,1,10\nBoris,2.5,25\nChen,4,31\n"


@pytest.mark.parametrize(
    ("above", "table"),
    [
        ("A1,30\nA2,40\n", ORDERS),
        ("South,18\n", ORDERS),
        ("18\n", ORDERS),
        ("A1,North,3,\n", ORDERS),
        ("A1,North,3,NA\n", ORDERS),
        ("A1,North,,\n", ORDERS),
        ("km,minutes\n700,\n", ORDERS),
        ("Dara,3,\n", NAMED),
    ],
)
def test_narrow_or_unfinished_orders_above_the_header(write, tmp_path, above, table):
    for path in both_forms(write, tmp_path, above + table):
        with pytest.raises(ValueError, match=r"line \d looks like an order.*header="):
            rows_of(path, features=["km"], categorical=["zone"][: "zone" in table])


@pytest.mark.parametrize("title", ["North", "2026", "Year,2026", "Orders:,3", "Q1,2026", "2026-03-01 10:00", "Week 12"])
@pytest.mark.parametrize("table", [ORDERS, NAMED])
def test_titles_are_not_taken_for_orders(write, tmp_path, title, table):
    for path in both_forms(write, tmp_path, f"{title}\n{table}"):
        assert targets_of(path) == [10, 25, 31]


def test_a_caption_is_no_order_where_orders_have_no_such_word(write):
    assert targets_of(write("Orders,3\nStore,12\n" + ORDERS)) == [10, 25, 31]


DATED = "id,date,km,minutes\n1,2026-03-01,3.1,20.5\n2,2026-03-02,4.2,31\n"


@pytest.mark.parametrize(
    "title", ["Month,3,Year,2026", "Generated,2026-03-29 10:15\nFrom,2026-03-01 00:00\nTo,2026-03-28 23:59"]
)
def test_captions_may_give_years_and_times(write, tmp_path, title):
    for path in both_forms(write, tmp_path, f"{title}\n{DATED}"):
        assert rows_of(path) == [[3.1, 20.5], [4.2, 31]]


@pytest.mark.parametrize("above", ["A-17,2026-02-28,3.1,cancelled", "North,3,Anna,25", "North,30\nSouth,40\nWest,50"])
def test_words_do_not_make_a_caption_of_an_order(write, tmp_path, above):
    for path in both_forms(write, tmp_path, f"{above}\n{DATED}"):
        with pytest.raises(ValueError, match=r"line \d looks like an order"):
            rows_of(path)


def test_a_second_header_does_not_replace_the_first(write, tmp_path):
    for path in both_forms(write, tmp_path, "km,minutes\n1,10\nkm,minutes,rain\n4,40,0\n"):
        with pytest.raises(ValueError, match="line 3"):
            rows_of(path)


def test_titles_may_hold_numbers_and_dates(write, tmp_path):
    for path in both_forms(write, tmp_path, "2026\nYear,2026\nPeriod,01.03.2026,31.03.2026\nid,km,minutes\na,1,10\n"):
        assert rows_of(path) == [[1, 10]]


def test_the_header_may_be_given_far_down(write):
    path = write("note\n" * 300 + "km,minutes\n1,10\n")
    assert rows_of(path, header=301) == [[1, 10]]
    with pytest.raises(ValueError, match="no row that starts on line 400"):
        rows_of(path, header=400)


@pytest.fixture
def tree(tmp_path):
    def make(**files):
        for name, text in files.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return tmp_path

    return make


def test_links_are_followed_and_no_file_counts_twice(tree):
    root = tree(**{"orders/2025/a.csv": "minutes\n1\n", "elsewhere/a.csv": "minutes\n2\n"})
    for name, to in [("2026", "../elsewhere"), ("latest", "2026"), ("2025/up", "..")]:
        (root / "orders" / name).symlink_to(to)
    assert targets_of(root / "orders") == targets_of(root / "orders/*/*.csv") == [1, 2]
    (root / "orders/2027").symlink_to("../unmounted")
    for pattern in ("orders", "orders/*/*.csv"):
        with pytest.raises(ValueError, match=r"cannot read .*2027"):
            targets_of(root / pattern)


def test_unfinished_work_is_passed_over(tree):
    root = tree(**{"t/a.csv": "minutes\n1\n", "t/_temporary/0/a.csv": "minutes\n2\n"})
    assert targets_of(root / "t") == targets_of(root / "t/**/*.csv") == [1]
    assert targets_of(root / "t/_temporary/*/*.csv") == [2]


@pytest.mark.parametrize("pattern", ["", "*/*.csv", "**/*.csv"])
def test_a_folder_that_cannot_be_listed_is_an_error(tree, pattern):
    root = tree(**{"open/a.csv": "minutes\n1\n", "shut/a.csv": "minutes\n2\n"})

    def guarded(call):
        def refuse(path):
            if str(path).rstrip("/").endswith("shut"):
                raise PermissionError(13, "Permission denied", str(path))
            return call(path)

        return refuse

    with (
        mock.patch.multiple(os, listdir=guarded(os.listdir), scandir=guarded(os.scandir)),
        pytest.raises(ValueError, match=r"shut.*Permission denied"),
    ):
        targets_of(root / pattern)


@pytest.mark.parametrize("opened", [fl.read, fl.stream])
def test_partitions_are_columns(tmp_path, opened):
    table = {"day": ["Mon", "a/b", None, "Mon"], "rate": [1.5, 2, 2, 4], "minutes": [11, 2, 3, 14]}
    pq.write_to_dataset(pa.table(table), folder := tmp_path / "run=7", partition_cols=["day", "rate"])
    for source in (folder, folder / "**/*.parquet"):
        orders = opened(source, "minutes", categorical=["day"], missing="drop")
        assert fl.evaluate(orders, {"day=a/b": -10, "rate": 1, "intercept": 10}, "max") == 0.5
    assert fl.evaluate(opened(folder / "day=Mon", "minutes"), {"rate": 1, "intercept": 10}, "max") == 0.5
    assert fl.evaluate(opened(folder, "minutes", ["run"]), [2, 0], "max") == 12


def test_a_partition_beside_decimal_commas(tree):
    assert rows_of(tree(**{"km=1.200/a.csv": "minutes;x\n2,5;1\n", "km=3/a.csv": "km;minutes\n4;1\n"})) == [
        [1.2, 2.5],
        [4, 1],
    ]


@pytest.mark.parametrize(("mark", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")])
@pytest.mark.parametrize("pattern", ["", "t", "t/data", "t/data/*.csv"])
def test_tables_with_a_log_are_refused_by_name(tree, mark, kind, pattern):
    with pytest.raises(ValueError, match=kind):
        targets_of(tree(**{f"t/{mark}": "{}", "t/data/old.csv": "minutes\n1\n"}) / pattern)


@pytest.mark.parametrize("opened", [fl.read, fl.stream])
@pytest.mark.parametrize("kept", [800_008, 800_010, 3_000_000], ids=["cut at a line end", "cut in a line", "grown"])
def test_a_file_that_changes_while_it_is_read(write, opened, kept):
    path, blocks = write("minutes\n" + "2.5\n" * 500_000), textblocks.blocks

    def cutting(*given):
        for number, data in enumerate(blocks(*given)):
            if number == 1:
                os.truncate(path, kept)
            yield data

    with mock.patch.object(textblocks, "blocks", cutting), pytest.raises(ValueError, match=r"orders.csv have changed"):
        fl.evaluate(opened(path, "minutes"), [0], "mae")


def test_hidden_sheets_are_read_only_by_name(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", old=[["minutes"], [99]], new=[["minutes"], [2]]))
    book["old"].sheet_state, book.active = "hidden", 1
    book.save(path := tmp_path / "a.xlsx")
    assert (targets_of(path), targets_of(path, sheet="old")) == ([2], [99])


def test_a_row_of_error_cells_is_counted(tmp_path):
    path = workbook(tmp_path / "a.xlsx", a=[["km", "minutes"], [1, 2], ["#DIV/0!", "#REF!"], [3, 4]])
    assert fl.read(path, "minutes", missing="drop").dropped == 1
    with pytest.raises(ValueError, match=r"line 3.*missing"):
        rows_of(path)


def test_an_opendocument_workbook(tmp_path):
    def row(*cells):
        return f"<table:table-row>{''.join(f'<table:table-cell {cell}/>' for cell in cells)}</table:table-row>"

    text, time = 'office:value-type="string" office:string-value="{}"'.format, 'office:time-value="{}"'.format
    error = text("") + ' table:formula="of:=1/0"'
    rows = [text("minutes"), time("PT00H30M00S"), error, "", time("-PT00H15M00S"), time("PT26H00M00S"), text("")]
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="a">{"".join(map(row, rows))}</table:table>')
    with pytest.raises(ValueError, match=r"line 3.*missing"):
        targets_of(path)
    assert (targets_of(path, missing="drop"), fl.read(path, "minutes", missing="drop").dropped) == ([30, -15, 1560], 1)


@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize("shown", ["h:mm:ss", "[h]:mm"])
def test_workbook_times_below_zero_and_past_a_day(tmp_path, corner, date_1904, shown):
    minutes = [30, -15, 1560, 1440, 0, 60 * 1440 + 5]
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx", {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(*corner, ["id", "minutes"])
        sheet.write_column(
            corner[0] + 2, corner[1] + 1, np.divide(minutes, 1440), book.add_format({"num_format": shown})
        )
    assert targets_of(path) == minutes


def test_formulas_without_a_stored_result(tmp_path):
    def written(**result):
        with xlsxwriter.Workbook(tmp_path / "b.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["km", "minutes"])
            sheet.write(1, 0, 0)
            sheet.write_formula(1, 1, "=A2+8", **result)
        return tmp_path / "b.xlsx"

    for path in (workbook(tmp_path / "a.xlsx", a=[["km", "minutes"], [0, "=A2+8"]]), written()):
        with pytest.raises(ValueError, match="line 2: column 'minutes' holds a formula with no stored result"):
            rows_of(path, missing="drop")
        assert targets_of(path, "km") == [0]
    assert rows_of(written(value=8)) == [[0, 8]]


def test_unstored_formulas_that_fill_a_range_or_sum_a_column(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([["km", "x", "minutes"], [1], [2], ["=SUM(A2:A3)"]]):
            sheet.write_row(at, 0, row)
        sheet.write_array_formula("B2:C3", "{=A2:A3*{2,3}}")
    assert targets_of(path, "km", totals="drop") == [1, 2]
    with pytest.raises(ValueError, match="line 2: column 'minutes' holds a formula"):
        targets_of(path)


def levels_of(source, **options):
    return (
        fl.read(source, "minutes", intercept=False, **{"categorical": ["mode"]} | options)
        .schema.categories["mode"]
        .levels
    )


def test_all_files_get_one_encoding_or_a_request_for_it(write):
    paths = [
        write(f"mode;minutes\nvélo;1\n{other};2\n", f"{at}.csv", "cp1252")
        for at, other in enumerate(["Zürich", "à pied"])
    ]
    with pytest.raises(ValueError, match=r"line 2.*encoding="):
        levels_of(paths)
    names = ("Zürich", "vélo", "à pied")
    assert levels_of(paths, encoding="cp1252") == levels_of(paths, categorical={"mode": names}) == names
    assert targets_of(paths) == [1, 2, 1, 2]
    assert levels_of([paths[0], write("mode;minutes\nvélo;1\n", "utf8.csv")]) == names[:2]


def test_the_encoding_is_judged_on_the_words_that_matter(write):
    assert levels_of(write("mode;note;minutes\nMálaga;à à à à;1\n", encoding="cp1252"), features=[]) == ("Málaga",)
    assert levels_of(write("mode;minutes\nМосква;1\nКазань;2\n", encoding="cp1251")) == ("Казань", "Москва")


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("Łódź Kraków Gdańsk", "cp1250"), ("Αθήνα", "cp1253"), ("กรุงเทพ", "cp874"), ("東京 大阪", "cp932")],
)
def test_other_encodings_are_asked_for(write, word, encoding):
    for text in (f"mode;minutes\n{word};1\n", f"mode;minutes;{word}\na;1;2\n"):
        with pytest.raises(ValueError, match="encoding="):
            levels_of(write(text, encoding=encoding))
    assert levels_of(write(f"mode;minutes\n{word};1\n", encoding=encoding), encoding=encoding) == (word,)


def test_utf16_may_be_named_and_a_note_may_be_long(write):
    assert rows_of(write("km,minutes\n1,2\n", encoding="utf-16"), encoding="utf-16") == [[1, 2]]
    assert targets_of(write(f'km,note,minutes\n1,"{"ab " * 200_000}",2\n1,b,3\n')) == [2, 3]


def test_batches_that_are_moved_out_of_arrows_memory(tmp_path, monkeypatch):
    table = pa.table(
        {"zone": np.arange(200_001) % 7, "km": np.arange(200_001, dtype=np.int32), "y": np.arange(200_001) / 3}
    )
    pq.write_table(table, path := tmp_path / "a.parquet")
    monkeypatch.setattr("fastloss.reading.holding._LEFT_IN_PLACE", 0)
    moved, plain = (fl.residuals(fl.read(each, "y", categorical=["zone"]), np.arange(8)) for each in (path, table))
    assert np.array_equal(moved, plain)

"""The commands `audit` and `compare`, what all commands show, and their options."""

import base64
import sys

import pandas as pd
import pytest
from pytest import approx

import fastloss as fl

from .orders import orders_frame
from .test_cli import run, run_json
from .test_display import Page

OLD = "km=3,intercept=8"
HOSTILE = '<img src="//x" onerror=f()>$\\a$'


@pytest.fixture(scope="module")
def frame():
    frame = orders_frame(3000).assign(eta=lambda f: 3 * f.km + 14)
    return frame.assign(zone=frame.zone.replace("West", HOSTILE))


@pytest.fixture
def orders(frame, tmp_path):
    frame.to_csv(tmp_path / "orders.csv", index=False)
    return [tmp_path / "orders.csv", "--target", "minutes"]


@pytest.mark.parametrize("how", [[], ["--stream"]])
def test_audit_by_several_groups(frame, orders, tmp_path, how):
    options = ["--weights", OLD, "--by", "zone,bin(km,2)", "--by", "hour(placed)", "--where", "km<6", "--loss", "max"]
    result = run_json("audit", *orders, *options, *how, "--export", tmp_path / "audit.csv")
    misses = (3 * frame.km + 8 - frame.minutes)[frame.km < 6]
    assert (result["orders"], result["filtered"]) == (len(misses), len(frame) - len(misses))
    assert result["overall"]["losses"]["max"] == approx(abs(misses).max())
    assert result["by"]["hour(placed)"]["bias"] == approx(misses.groupby(frame.placed.dt.hour).mean().tolist())
    assert result["by"]["bin(km,2)"]["groups"] == ["0", "2", "4"]
    exported = pd.read_csv(tmp_path / "audit.csv")
    assert exported[exported.by == "zone"].bias.tolist() == approx(misses.groupby(frame.zone).mean().tolist())
    assert f"({result['filtered']} more left out by --where)" in run("audit", *orders, *options)


def test_audit_a_column(frame, orders):
    assert run_json("audit", *orders, "--weights", "eta")["overall"]["bias"] == approx(
        (frame.eta - frame.minutes).mean()
    )


def test_compare_names_its_sides(frame, orders, tmp_path):
    fl.Weights({"km": 3, "intercept": 9}).save(new := tmp_path / "new.json")
    options = ["--by", "zone", "--cluster", "week(placed)"]
    result = run_json("compare", *orders, new, "eta", *options, "--export", tmp_path / "gaps.csv")
    assert (result["verdict"], result["clusters"]) == ("new.json wins on mse and mae.", 53)
    east = frame[frame.zone == "East"]
    assert result["by_group"]["East"]["losses"]["mae"][1] == approx(abs(east.eta - east.minutes).mean())
    assert len(pd.read_csv(tmp_path / "gaps.csv")) == 4 * 3
    assert "ours wins on mse and mae." in run("compare", *orders, "eta", OLD, "--names", "theirs,ours")


def test_explain_takes_several_ids(frame, orders, tmp_path):
    options = ["--weights", OLD, "--loss", "mse", "--id", "id", "--id", "lights", "--top", 1]
    text = run("explain", *orders, *options, "--export", tmp_path / "worst.csv")
    misses = 3 * frame.km + 8 - frame.minutes
    worst, exported = frame.loc[abs(misses).idxmax()], pd.read_csv(tmp_path / "worst.csv").iloc[0]
    assert (exported.id, exported.lights, exported.predicted) == (worst.id, worst.lights, approx(3 * worst.km + 8))
    assert text.splitlines()[4].split()[:2] == [worst.id, str(worst.lights)]
    assert run_json("explain", *orders, *options)["on_time"] == approx((abs(misses) < 1e-9).mean())


def test_verbose_adds_digits_the_kernel_and_the_gap(orders):
    command = ["fit", *orders, "--features", "km", "--loss", "mse"]
    brief, verbose, loss = run(*command), run(*command, "--verbose"), run_json(*command)["loss"]
    assert f"mse is {loss:.4g}," in brief and "kernel" not in brief and "within" not in brief
    assert f"mse is {loss:.7g}, within" in verbose and "kernel" in verbose
    assert run("--version") == f"fastloss {fl.__version__}\n"


@pytest.mark.parametrize(
    ("command", "pictures"),
    [
        (["audit", "--weights", OLD, "--by", "zone"], 3),
        (["compare", OLD, "eta", "--by", "zone", "--loss", "mae", "--names", "<b>,&amp;"], 2),
        (["explain", "--weights", OLD, "--loss", "mae", "--id", "zone", "--top", 50], 2),
        (["fit", "--features", "km", "--categorical", "zone", "--loss", "mae"], 1),
        (["sweep", "--weights", OLD, "--grid", "km", "--loss", "mae"], 1),
        (["score", "--weights", OLD, "--grid", "km=2,3", "--grid", "intercept=8,9", "--loss", "mae"], 1),
    ],
)
def test_a_report_stands_alone_and_says_what_was_printed(orders, tmp_path, command, pictures):
    printed = run(command[0], *orders, *command[1:], "--report", tmp_path / "page.html")
    page = Page((tmp_path / "page.html").read_text("utf-8"))
    assert not {tag for tag, _ in page.tags} & {"script", "a", "link", "iframe", "b"}
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert [base64.b64decode(each.removeprefix("data:image/png;base64,"))[1:4] for each in sources] == [
        b"PNG"
    ] * pictures
    assert printed.splitlines()[-1] in page.texts
    assert (HOSTILE in printed) == any(HOSTILE in cell for row in page.rows for cell in row)


def test_a_report_without_matplotlib_and_with_many_groups(orders, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    run("audit", *orders, "--weights", OLD, "--by", "date(placed)", "--report", tmp_path / "page.html")
    page = Page((tmp_path / "page.html").read_text("utf-8"))
    assert "The pictures are left out, as matplotlib was not installed." in page.texts
    assert len(page.rows) == (30 + 2) + (365 + 2)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["compare", OLD, "km=2", "km=4"], "takes two sets of weights or columns, but 3 were given"),
        (["compare", "a.json", "b.json", "eta"], "but 3 were given"),
        (["compare", "eta", OLD, "km=4"], "but 3 were given"),
        (["compare", OLD, "etas"], "no column 'etas'"),
        (["compare", OLD, "eta", "--names", "x"], "two different names"),
        (["compare", OLD, "eta", "--by", "zone", "--by", "id"], "--by only once"),
        (["audit", "--weights", OLD, "--target", "eta"], "--target only once"),
        (["audit", "--weights", OLD, "--by", ""], "--by was given an empty value"),
        (["audit", "--weights", OLD, "--report", "page.csv"], "--report writes HTML"),
        (["audit", "--weights", OLD, "--report", "no/page.html"], "folder does not exist"),
        (["fit", "--loss", "mae", "--intercept", "--no-intercept"], "only once"),
        (["fit", "--loss", "mae", "--save", ""], "--save was given an empty value"),
        (["fit", "--loss", "mae", "--levels", "zone=a", "--levels", "zone=b"], "--levels names 'zone' twice"),
        (["sweep", "--weights", OLD, "--grid", "km", "--grid", "intercept"], "--grid only once"),
    ],
)
def test_a_mistake_is_named(orders, command, message):
    with pytest.raises(SystemExit, match=message):
        run(command[0], *orders, *command[1:])


@pytest.mark.parametrize(
    ("suffix", "option", "is_idle"),
    [
        ("csv", "--sheet=1", True),
        ("csv", "--timezone=UTC", True),
        ("csv", "--unseen=drop", True),
        ("csv", "--top=3", True),
        ("csv", "--delimiter=,", False),
        ("parquet", "--delimiter=,", True),
        ("parquet", "--totals=drop", True),
        ("parquet", "--decimal=,", True),
        ("xlsx", "--sheet=Sheet1", False),
        ("xlsx", "--header=1", False),
        ("xlsx", "--encoding=utf-8", True),
    ],
)
def test_an_option_with_nothing_to_do_gets_a_note(tmp_path, capsys, suffix, option, is_idle):
    table, path = pd.DataFrame({"km": [1.0, 2], "y": [3.0, 5]}), tmp_path / f"orders.{suffix}"
    getattr(table, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    run("score", path, "--target", "y", "--weights", OLD, option)
    assert (f"{option.partition('=')[0]} has no effect" in capsys.readouterr().err) == is_idle


def test_help_lists_every_command_and_gives_the_options_of_one():
    assert "Show where a formula is wrong" in run("--help")
    assert all(option in run("compare", "--help") for option in ("--cluster", "--report", "--where"))


def test_explain_takes_a_column_of_predictions(frame, orders, tmp_path):
    options = ["--weights", "eta", "--loss", "mae", "--top", 1, "--plot", tmp_path / "worst.svg"]
    result, sizes = run_json("explain", *orders, *options), abs(frame.eta - frame.minutes)
    assert (result["rows"], result["loss"]) == ([sizes.argmax()], approx(sizes.mean()))
    assert result["predicted"] == approx([frame.eta[sizes.argmax()]])


@pytest.mark.parametrize("how", [[], ["--stream"]])
@pytest.mark.parametrize("level", ["North", "Nrth"])
def test_a_condition_that_leaves_out_nothing_gets_a_note(orders, capsys, level, how):
    run("audit", *orders, "--weights", OLD, "--where", f"zone!={level}", *how)
    assert ("--where left out no order" in capsys.readouterr().err) == (level == "Nrth")


def test_predict_and_export_guard_the_same_text(tmp_path):
    guarded, numbers = ["=1+1", "+4930123", "-1+1", "-", "@a", "-1e"], ["-5", "-.5", "-1.5e-3", "7"]
    path, texts = tmp_path / "o.csv", guarded + numbers
    pd.DataFrame({"id": texts, "km": 1, "y": range(len(texts), 0, -1)}).to_csv(path, index=False)
    common = [path, "--weights", "km=0"]
    run("predict", *common, "--keep", "id", "--out", tmp_path / "a.csv")
    run("explain", *common, "--target", "y", "--loss", "mae", "--id", "id", "--export", tmp_path / "b.csv")
    for name in ("a.csv", "b.csv"):
        assert pd.read_csv(tmp_path / name, dtype=str).id.tolist() == [f"'{each}" for each in guarded] + numbers

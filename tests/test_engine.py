"""Threads, interrupts, pickling, forking and what an import costs."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest

import fastloss as fl
from fastloss import kernel
from fastloss.engine.merge import OrderedMerge
from fastloss.engine.threads import run_tasks, thread_count

from .examples import CONVEX, LOSSES, RULE, around, deliveries


@pytest.fixture(scope="module")
def table():
    return deliveries(150_000)


def every_answer(orders, weights, loss, threads):
    sets, options = around(weights, 300, 0.1), {"threads": threads}
    answers = [
        fl.evaluate(orders, weights, loss, **options),
        fl.evaluate(orders, sets, loss, **options),
        fl.best(orders, around(weights, 3000, 1), loss, top=2, **options).losses,
        fl.sweep(orders, weights, "x0", loss, np.linspace(0, 2, 40), **options).losses,
        list(fl.compare(orders, sets[0], sets[1], loss, **options).stderr.values()),
        fl.explain(orders, weights, loss, **options).shares,
    ]
    if loss in CONVEX:
        answers += [fl.slope(orders, weights, loss, **options).left, fl.fit(orders, loss, **options).weights]
    return np.concatenate([np.ravel(each) for each in answers]).tolist()


@pytest.mark.parametrize("loss", LOSSES)
def test_same_bits_on_any_thread_count(table, loss):
    X, y, weights = table
    one, two, seven = (
        every_answer(fl.Dataset(X, y, sample_weight=X[:, 0], threads=count), weights, loss, count)
        for count in (1, 2, 7)
    )
    assert one == two == seven


def test_many_threads_share_one_dataset(table):
    X, y, weights = table
    losses = ["mse", "mae", "huber:5"]
    expected = [every_answer(fl.Dataset(X, y), weights, loss, 1) for loss in losses]
    shared = fl.Dataset(X, y)
    with ThreadPoolExecutor(9) as pool:
        assert list(pool.map(lambda loss: every_answer(shared, weights, loss, 3), losses * 3)) == expected * 3


def test_a_dataset_shows_no_cache(five):
    fl.fit(five, "mse")
    assert {name for name in vars(five) if not name.startswith("_")} == {"schema", "block"}


def test_summaries_merge_alike_in_any_order():
    for order in permutations(range(5)):
        merged = OrderedMerge(lambda a, b: f"({a}{b})")
        for index in order:
            merged.add(index, str(index))
        assert merged.result() == "(((01)(23))4)"


@pytest.fixture(scope="module")
def wide():
    X, y, weights = deliveries(150_000, 200)
    return fl.Dataset(X, y), weights, around(weights, 40_000, 1)


LONG_JOBS = {
    "tile": lambda orders, weights, sets, threads: fl.evaluate(orders, sets, "outside:5,10", threads=threads),
    "fold": lambda orders, weights, sets, threads: fl.evaluate(
        orders, weights + (sets - weights) / 500, "mae", threads=threads
    ),
    "factor": lambda orders, weights, sets, threads: fl.evaluate(orders, sets, "mse", threads=threads),
    "best": lambda orders, weights, sets, threads: fl.best(orders, sets, "mae", threads=threads),
    "sweep": lambda orders, weights, sets, threads: fl.sweep(
        orders, weights, "x0", "outside:1,1", sets[:, 0], threads=threads
    ),
    "fit": lambda orders, weights, sets, threads: fl.fit(orders, "quantile:0.9", threads=threads),
    "smooth": lambda orders, weights, sets, threads: fl.fit(orders, "expectile:0.99", threads=threads),
    "minimax": lambda orders, weights, sets, threads: fl.fit(orders, "max", threads=threads),
}


@pytest.mark.native
@pytest.mark.parametrize("job", LONG_JOBS)
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_long_work_and_the_dataset_lives_on(wide, job, threads):
    orders, weights, sets = wide
    before, sent = fl.evaluate(orders, weights, "mae"), []
    timer = threading.Timer(0.3, lambda: (sent.append(time.process_time()), os.kill(os.getpid(), signal.SIGINT)))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            while True:
                orders._remembered.clear()
                LONG_JOBS[job](orders, weights, sets, threads)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    # Processor time, which a busy machine does not stretch.
    assert time.process_time() - sent[0] < 0.5 * threads
    assert fl.evaluate(orders, weights, "mae") == before


def test_datasets_and_results_pickle(five):
    orders = fl.Dataset([1, np.nan, 3, 4], [2, 3, 5, 9], sample_weight=[1, 1, 0, 2], missing="drop")
    copy = pickle.loads(pickle.dumps(orders))
    np.testing.assert_array_equal(fl.residuals(copy, [2, 0]), [0, np.nan, 1, -1])
    assert (copy.names, copy.dropped, fl.evaluate(copy, [2, 0], "mae")) == (orders.names, 1, 2 / 3)
    for result in (fl.fit(five, "mae"), fl.compare(five, RULE, RULE), fl.sweep(five, RULE, "km", "mse")):
        assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert pickle.loads(pickle.dumps(fl.objective(five, "mae")))(RULE) == 6.8


def two_threads_meet():
    """The calling thread would finish any job alone, so only tasks that wait for each other show a dead pool."""
    barrier = threading.Barrier(2, timeout=20)
    run_tasks(lambda _: barrier.wait(), 2, 2)
    return not barrier.broken


@pytest.mark.native
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_work_after_fork(table):
    X, y, weights = table
    orders, sets = fl.Dataset(X, y), around(weights, 100, 1)
    expected = fl.evaluate(orders, sets, "mae", threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(two_threads_meet).get(timeout=120)
        scores = pool.apply_async(fl.evaluate, (orders, sets, "mae"), {"threads": 2}).get(timeout=120)
    assert scores.tolist() == expected.tolist()


def test_omp_num_threads_caps_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(None), thread_count(5)) == (1, 5)


def python(code, **environment):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)


def test_the_import_loads_numpy_and_nothing_heavier():
    code = "import sys, numpy; before = set(sys.modules); import fastloss; print(*set(sys.modules) - before)"
    packages = {name.partition(".")[0] for name in python(code).stdout.split()}
    ours = {
        name for name in packages - set(sys.stdlib_module_names) if "cython" not in name and "sysconfig" not in name
    }
    assert ours - {"numpy"} == {"fastloss"}


def test_the_environment_chooses_the_build():
    code = "from fastloss import kernel; print(kernel.name)"
    assert python(code, FASTLOSS_KERNEL="").stdout.strip() == kernel.runnable()[-1]
    assert python(code, FASTLOSS_KERNEL="baseline").stdout.strip() == "baseline"
    assert "this CPU runs only" in python(code, FASTLOSS_KERNEL="sse9").stderr


@pytest.mark.large
def test_more_than_two_to_the_31_values():
    rows, features = 2**22 + 33, 512
    y = np.zeros(rows)
    y[-1] = rows
    orders = fl.Dataset(np.broadcast_to(np.float32(1), (rows, features)), y)
    weights = np.append(np.ones(features), -features)
    assert fl.evaluate(orders, [weights] * 5, "mae").tolist() == [1] * 5
    assert fl.explain(orders, weights, "mae", top=1).rows.tolist() == [rows - 1]
    assert fl.residuals(orders, weights)[-1] == -rows

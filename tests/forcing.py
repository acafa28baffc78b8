"""Makes small inputs take the routes that only large ones would."""

from contextlib import ExitStack, contextmanager
from importlib import import_module
from unittest import mock

from fastloss.engine import scan
from fastloss.scoring import boxes, factor, pruning, routes
from fastloss.solvers import preprocessing


@contextmanager
def shortcuts():
    """Every shortcut is taken wherever it is valid."""
    with ExitStack() as stack:
        for module, name, value in [
            (routes, "THREAD_WORK", 0),
            (boxes, "planning_pays", lambda orders, sets, _: boxes.in_safe_range(orders.known_bounds, sets)),
            (boxes, "LEAST_GAIN", 0.0),
            (factor, "factor_pays", lambda *_: True),
            (pruning, "_plane_cost", lambda *_: 0.001),
            (pruning, "_PASS_COST", 0),
            (import_module("fastloss.analysis.sweep"), "_LEAST_SPARED", 0),
            (preprocessing, "DIRECT_ROWS", 100),
        ]:
            stack.enter_context(mock.patch.object(module, name, value))
        yield


@contextmanager
def small_blocks(rows=48):
    """Every pass is cut into many blocks, so that every merge runs."""
    with mock.patch.object(scan, "task_rows", lambda *_: rows):
        yield


WAYS = ("tame", "guarded", "direct")


@contextmanager
def only(*ways):
    """`fit` may use no other of its `WAYS`."""
    with ExitStack() as stack:
        for way in set(WAYS) - set(ways):
            stack.enter_context(mock.patch(f"fastloss.solvers.{way}.propose", lambda *_, **__: iter(())))
        if "tame" not in ways:
            stack.enter_context(mock.patch("fastloss.solvers.tame.is_worth_a_try", lambda _: False))
        yield

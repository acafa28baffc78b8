"""Makes small inputs take the routes that only large ones would."""

from contextlib import ExitStack, contextmanager
from unittest import mock

from fastloss.engine import scan
from fastloss.scoring import boxes, factor, pruning, routes
from fastloss.solvers import kinked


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
            (kinked, "DIRECT_ROWS", 100),
        ]:
            stack.enter_context(mock.patch.object(module, name, value))
        yield


@contextmanager
def small_blocks(rows=48):
    """Every pass is cut into many blocks, so that every merge runs."""
    with mock.patch.object(scan, "task_rows", lambda *_: rows):
        yield

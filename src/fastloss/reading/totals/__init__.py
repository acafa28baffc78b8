"""Finds rows of totals and subtotals by their arithmetic. Each would pass for one huge order.

A file with totals is a series of groups: some orders, with their sums above or below them. Between the groups stand
a few other rows, such as totals of totals, means and counts. `search` proposes the next group. Sums also occur by
chance, as in 1, 2, 3, so `evidence` weighs its numbers and `labels` its other cells, and `finder` adds those up.
"""

from .finder import TotalsFinder
from .table import Rows

__all__ = ["MOST_COLUMNS", "Rows", "TotalsFinder"]

MOST_COLUMNS = 8

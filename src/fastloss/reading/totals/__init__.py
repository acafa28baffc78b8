"""Finds rows of totals by their arithmetic. Each would pass for one huge order.

`search` picks a few rows that may be totals, and `looks` says what sets each apart from orders. `ledger` checks all
the rows with that look against the orders between them, by the rules in `sums`. `ends` checks for a grand total
that those let pass, `strays` for one amid the orders, and `summaries` for runs of totals at an end. `verdict` weighs a
ledger, and `finder` puts these together.
"""

from .finder import TotalsFinder
from .looks import Rows

__all__ = ["MOST_COLUMNS", "Rows", "TotalsFinder"]

MOST_COLUMNS = 8

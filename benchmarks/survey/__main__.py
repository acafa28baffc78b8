"""Times every call and command beside what a user would write without fastloss, and lists the worst gaps.

    python -m benchmarks.survey [numbers] [tables] [commands] [ROWS ...]

Each part gives jobs: a name, our way, and the plain way if there is one. The data is of another kind than in the
other benchmarks, so that nothing is tuned to it.
"""

import sys
import time

import numpy as np

from . import commands, numbers, tables

PARTS = {"numbers": numbers, "tables": tables, "commands": commands}


def seconds(function):
    least, began = np.inf, time.perf_counter()
    while least == np.inf or time.perf_counter() - began < 0.03:
        start = time.perf_counter()
        function()
        least = min(least, time.perf_counter() - start)
    return least


def timed(ours, plain):
    mine, theirs = seconds(ours), seconds(plain) if plain else np.nan
    if mine > max(theirs, 1e-3):  # idle BLAS threads spin for a while, so look again once they rest
        time.sleep(0.2)
        mine = min(mine, seconds(ours))
    return mine, theirs


def show(title, results):
    behind = sorted((each for each in results if each[1] > each[2]), key=lambda each: each[2] - each[1])
    compared = sum(not np.isnan(each[2]) for each in results)
    print(f"{title}: {len(results)} jobs; {compared} have a plain way, which is faster at {len(behind)}")
    for name, ours, plain in behind[:20]:
        print(f"  {name}: {ours * 1e3:.3g} ms against {plain * 1e3:.3g} ms")
    print("  The longest:")
    for name, ours, _ in sorted(results, key=lambda each: -each[1])[:8]:
        print(f"    {name}: {ours * 1e3:.0f} ms", flush=True)


def main(arguments):
    for part in [each for each in arguments if each in PARTS] or PARTS:
        for rows in [int(each) for each in arguments if each not in PARTS] or [10, 10_000, 10**7]:
            show(f"{part}, {rows:,} rows", [(name, *timed(*ways)) for name, *ways in PARTS[part].jobs(rows)])


main(sys.argv[1:])

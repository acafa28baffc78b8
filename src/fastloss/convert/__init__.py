"""The one converter behind `Dataset` and `read`: any column to Arrow (`arrow`), and Arrow to floats (`numbers`).

pyarrow is slow to import, and plain arrays of numbers do without it. So `frames` does not import the rest.
"""

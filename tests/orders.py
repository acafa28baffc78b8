"""Generated orders with zones and timestamps, and their terms worked out by pandas."""

import numpy as np
import pandas as pd


def orders_frame(rows, seed=0):
    rng = np.random.default_rng(seed)
    placed = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 365 * 86_400, rows)), "s")
    frame = pd.DataFrame(
        {
            "id": [f"A{at:07}" for at in range(rows)],
            "placed": placed,
            "km": rng.gamma(3, 1, rows).round(1),
            "lights": rng.poisson(3, rows),
            "zone": rng.choice(["North", "South", "East", "West"], rows),
        }
    )
    rush = 4 * frame.placed.dt.hour.between(16, 19)
    frame["minutes"] = (8 + frame.km * (3 + (frame.zone == "West")) + rush + rng.laplace(0, 2, rows)).round(1)
    return frame


def saved_as(frame, kind, folder):
    """A source of that kind with the frame's rows."""
    if kind == "csv":
        frame.to_csv(folder / "orders.csv", index=False)
        return folder / "orders.csv"
    if kind == "parquet":
        for at, rows in enumerate(np.array_split(np.arange(len(frame)), 3)):
            frame.iloc[rows].to_parquet(folder / f"part-{at}.parquet", index=False)
        return folder / "part-*.parquet"
    if kind == "dask":
        import dask.dataframe

        return dask.dataframe.from_pandas(frame, npartitions=3)
    if kind == "polars":
        import polars

        return polars.from_pandas(frame)
    return frame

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
    frame["minutes"] = (8 + frame.km * (3 + (frame.zone == "West")) + rush + rng.laplace(0, 2, rows)).round(1).clip(1)
    return frame


def by_pandas(frame, names):
    """The columns of the weights with these names."""
    times = frame.placed.dt
    levels = {
        "zone": frame.zone,
        "hour(placed)": times.hour,
        "weekday(placed)": times.day_name().str[:3],
        "bin(km,2)": (frame.km // 2 * 2).astype(int),
    }
    levels = {name: values.astype("category").cat.rename_categories(str) for name, values in levels.items()}
    design = np.ones((len(frame), len(names)), order="F")
    for column, name in zip(design.T, names, strict=True):
        for factor, _, level in (each.partition("=") for each in name.split(":") if name != "intercept"):
            column *= (levels[factor] == level if level else frame[factor]).to_numpy()
    return design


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

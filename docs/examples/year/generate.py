"""Writes the generated orders in this folder: a year of them, and a few that have not been delivered yet."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS, WAITING = 4000, 8
ZONES = {"Centre": 0.0, "East": 1.5, "North": -1.0, "Riverside": 4.0, "West": 0.5}

rng = np.random.default_rng(0)
count = ROWS + WAITING
days = np.append(rng.integers(0, 357, ROWS), [358] * WAITING)
placed = pd.Series(pd.Timestamp("2026-01-05") + pd.to_timedelta(days * 1440 + rng.integers(660, 1320, count), "min"))
placed = placed.sort_values(ignore_index=True)
km, zone = (0.3 + rng.gamma(3, 0.9, count)).round(1), pd.Series(rng.choice(list(ZONES), count))
rush = 7 * np.exp(-(((placed.dt.hour - 18) / 1.5) ** 2)) - 3 * (placed.dt.hour < 13)
pace = 2.7 + 0.6 * (placed.dt.day_of_week >= 5) + 0.8 * (zone == "Centre")
weather = rng.gamma(2, 0.6, 53)[(placed - placed[0].normalize()).dt.days // 7]  # orders of one week are alike
minutes = (4 + pace * km + zone.map(ZONES) + rush + weather + rng.gamma(2, 1.3, count)).round(1)
orders = pd.DataFrame(
    {
        "id": [f"B{1000 + at}" for at in range(count)],
        "placed": placed.dt.strftime("%Y-%m-%d %H:%M"),
        "day": placed.dt.strftime("%a"),
        "hour": placed.dt.hour,
        "zone": zone,
        "km": km,
        "eta": (9 + 3.1 * km + 4 * placed.dt.hour.between(17, 19)).round().astype(int),
        "minutes": minutes,
    }
)
folder = Path(__file__).parent
orders[:ROWS].to_csv(folder / "orders.csv", index=False)
orders[ROWS:].drop(columns=["eta", "minutes"]).to_csv(folder / "tomorrow.csv", index=False)

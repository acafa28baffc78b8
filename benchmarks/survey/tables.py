"""The analyst's calls on tables with stores and times, beside polars and NumPy."""

import numpy as np
import polars as pl
import scipy.sparse
import scipy.sparse.linalg

import fastloss as fl

from .numbers import PER_ORDER

FEATURES = ["km", "items", "store", "hour(placed)"]
GROUPS = ["week(placed)"]
PROMISE = "early+4*late+6*late:5"


def table_of(rows, stores):
    rng = np.random.default_rng(rows + stores)
    seconds = np.sort(rng.integers(0, 300 * 86_400, rows)) + 1_767_571_200
    km, items, store = rng.lognormal(1, 0.5, rows).round(2), rng.geometric(0.4, rows), rng.integers(stores, size=rows)
    usual = 9 + 2.5 * km + 0.7 * items + 3 * np.cos(store) + 2 * np.sin(seconds // 3600 % 24)
    return pl.DataFrame(
        {
            "placed": (seconds * 10**6).view("M8[us]"),
            "km": km,
            "items": items,
            "store": pl.Series([f"Store {at}" for at in range(stores)]).gather(store),
            "eta": (12 + 3 * km).round(),
            "minutes": (usual + (1 + 0.2 * km) * rng.standard_t(4, rows)).clip(1).round(1),
        }
    )


def read(source, features=FEATURES, **options):
    return fl.read(source, "minutes", features, categorical=["store"], groups=GROUPS, **options)


def coded(table):
    time = pl.col("placed").dt
    return table.with_columns(pl.col("store").cast(pl.Categorical), hour=time.hour(), week=time.week())


def jobs(rows):
    for stores in [each for each in (3, 400, 20_000) if each == 3 or 10 * each <= rows]:
        for name, ours, plain in _on_one_table(table_of(rows, stores)):
            yield f"{name}, {stores:,} stores", ours, plain


def _on_one_table(table):
    orders, frame, pandas = read(table), coded(table), table.to_pandas()
    weights = fl.fit(orders, "mse").weights
    other = weights | {"km": 3}
    km, items, y = (table[name].to_numpy().astype(float) for name in ("km", "items", "minutes"))
    stores, hours = sorted(table["store"].unique()), frame["hour"].to_numpy().astype(np.intp)
    codes = table["store"].cast(pl.Enum(stores)).to_physical().to_numpy().astype(np.intp)
    of_store = np.array([weights.get(f"store={each}", 0) for each in stores])
    of_hour = np.array([weights.get(f"hour(placed)={each}", 0) for each in range(24)])

    def fresh():
        orders._remembered.clear()
        return orders

    def misses(per_km=weights["km"]):
        return per_km * km + weights["items"] * items + of_store[codes] + of_hour[hours] + weights["intercept"] - y

    def audit_by(name):
        r = pl.col("r")
        sums = pl.len(), r.mean().alias("bias"), (r > 0).mean().alias("early"), (r < 0).mean().alias("late")
        return frame.with_columns(r=misses()).group_by(name).agg(*sums, mse=(r * r).mean(), mae=r.abs().mean())

    def compare_by(name):
        a, b = misses(), misses(3)
        gaps = frame.with_columns(mae=abs(a) - abs(b), mse=a * a - b * b)
        return gaps.group_by(name).agg(pl.col("mae", "mse").mean(), pl.col("mae", "mse").std().name.suffix("_sd"))

    def predict_by_polars():
        store = pl.col("store").replace_strict(stores, of_store)
        hour = pl.lit(pl.Series(of_hour)).gather(pl.col("placed").dt.hour())
        return table.select(pl.col("km") * weights["km"] + pl.col("items") * weights["items"] + store + hour)

    def least_squares():
        marks = [scipy.sparse.csr_array((np.ones(len(y)), each, np.arange(len(y) + 1))) for each in (codes, hours)]
        X = scipy.sparse.hstack([scipy.sparse.csr_array(np.column_stack([km, items])), *marks], format="csr")
        return scipy.sparse.linalg.cg((X.T @ X).tocsr(), X.T @ y, rtol=1e-12)

    yield "read polars", lambda: read(table), lambda: coded(table)
    yield (
        "read pandas",
        lambda: read(pandas),
        lambda: (pandas.store.astype("category"), pandas.placed.dt.hour, pandas.placed.dt.isocalendar()),
    )
    yield "read where", lambda: read(table, where=["km<4"]), lambda: coded(table.filter(pl.col("km") < 4))
    yield "predict for a frame", lambda: fl.predict(table, weights), predict_by_polars
    yield "residuals", lambda: fl.residuals(orders, weights), misses
    yield "audit by store", lambda: fl.audit(orders, weights, by="store"), lambda: audit_by("store")
    yield "audit by week, shown", lambda: str(fl.audit(orders, weights, by=GROUPS[0])), lambda: str(audit_by("week"))
    yield "compare", lambda: fl.compare(orders, weights, other), lambda: compare_by(pl.lit(0))
    yield "compare by store", lambda: fl.compare(orders, weights, other, by="store"), lambda: compare_by("store")
    yield (
        "compare, clustered",
        lambda: fl.compare(orders, weights, other, cluster=GROUPS[0]),
        lambda: compare_by("week"),
    )
    yield "SQL and formula", lambda: (weights.sql(), weights.formula()), None
    values = np.linspace(2, 3, 20)
    line = fl.grid(orders, weights, {"km": values})
    for loss in ("mse", "mae", "max", "huber:5", PROMISE, "outside:5,10"):

        def plain(per_km=weights["km"], loss=loss):
            return (np.max if loss == "max" else np.mean)(PER_ORDER[loss](misses(per_km)))

        def along():
            return [plain(each) for each in values]

        by_numpy = along if len(y) <= 10**5 else None
        yield f"evaluate {loss}", lambda: fl.evaluate(fresh(), weights, loss), plain
        yield f"best {loss} x20", lambda: fl.best(fresh(), line, loss), by_numpy
        yield f"sweep {loss}", lambda: fl.sweep(fresh(), weights, "km", loss, values), by_numpy
        yield (
            f"explain {loss}",
            lambda: fl.explain(orders, weights, loss),
            lambda: np.argpartition(-1.0 * PER_ORDER[loss](misses()), 9),
        )
        if "outside" not in loss:
            yield f"fit {loss}", lambda: fl.fit(fresh(), loss), least_squares if loss == "mse" else None
    for loss in ("mse", PROMISE):
        yield f"fit {loss} in bounds", lambda: fl.fit(fresh(), loss, bounds={"km": (None, 2), "hour*": (0, None)}), None
        yield f"fit {loss} on steps", lambda: fl.fit(fresh(), loss, step={"km": 0.5, "items": 0.25}), None
        if len(y) > 1000:
            yield f"fit {loss} with intervals", lambda: fl.fit(fresh(), loss, intervals=0.9, cluster=GROUPS[0]), None
    sloped = read(table, ["km:store", "hour(placed)"])
    yield "fit mae with slopes by store", lambda: fl.fit(sloped, "mae"), None

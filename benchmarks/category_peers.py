"""Tables with categories, and the strongest ways that we know to work on them without fastloss.

A table is a pandas frame with the target "y" and with its categories typed as such.
"""

import shutil
import subprocess
import tempfile
from functools import cache

import numpy as np
import pandas as pd

from .peers import orders

FLIGHT_CATEGORIES = ("carrier", "origin", "dest", "hour", "month")


def zones(rows, count=300, seed=0):
    """Three numbers; zones, of which a few are large and many rare; hours and days."""
    (X, y, _), rng = orders(rows, 3, seed), np.random.default_rng(seed + 1000)
    frame, zipf = pd.DataFrame(X, columns=list("abc")), 1 / np.arange(1, count + 1)
    for name, levels, odds in [("zone", count, zipf / zipf.sum()), ("hour", 24, None), ("day", 7, None)]:
        codes, labels = rng.choice(levels, rows, p=odds), [f"{name[0]}{level:06d}" for level in range(levels)]
        frame[name] = pd.Categorical.from_codes(codes, labels).remove_unused_categories()
        y = y + rng.normal(0, 2, levels)[codes]
    return frame.assign(y=y)


def flights(folder, categories=FLIGHT_CATEGORIES):
    table = pd.read_parquet(folder / "flights.parquet").dropna(subset=["arr_delay", "dep_delay"]).reset_index()
    levels = {name: table[name].astype(str).astype("category") for name in categories}
    return pd.DataFrame({"dep_delay": table.dep_delay, **levels, "y": table.arr_delay})


def categories_of(frame):
    return list(frame.select_dtypes("category"))


_NUMBA = """
def many(X, C, y, W, threads):
    sums = np.zeros((threads, W.shape[1]))
    for t in numba.prange(threads):
        s = np.zeros(W.shape[1]); b = W[-1]
        for i in range(t * len(y) // threads, (t + 1) * len(y) // threads):
            {hoisted}; a = y[i]
            for k in range(len(s)):
                s[k] += abs({of_many} + b[k] - a)
        sums[t] = s
    return sums.sum(0) / len(y)

def one(X, C, y, w):
    s = 0.0
    for i in numba.prange(len(y)):
        s += abs({of_one} + w[-1] - y[i])
    return np.array([s / len(y)])
"""


def mae_numba_codes(frame, names, sets):
    """An expert's kernel for this one table: threaded, fast-math and unrolled, with the shortest codes that fit."""
    import numba

    categories = categories_of(frame)
    slots = [name for name in frame if name not in (*categories, "y")]
    X, xs, cs, codes = np.ascontiguousarray(frame[slots]), range(len(slots)), range(len(categories)), []
    for name in categories:
        codes.append(frame[name].cat.codes.to_numpy(int) + len(slots))
        slots += [f"{name}={level}" for level in frame[name].cat.categories]
    source = _NUMBA.format(
        hoisted="; ".join([*(f"x{j} = X[i, {j}]; w{j} = W[{j}]" for j in xs), *(f"c{j} = W[C[i, {j}]]" for j in cs)]),
        of_many=" + ".join([*(f"x{j} * w{j}[k]" for j in xs), *(f"c{j}[k]" for j in cs)]),
        of_one=" + ".join([*(f"X[i, {j}] * w[{j}]" for j in xs), *(f"w[C[i, {j}]]" for j in cs)]),
    )
    exec(source, scope := {"np": np, "numba": numba})
    kernel = numba.njit(parallel=True, fastmath=True)(scope["many" if len(sets) > 1 else "one"])
    rows = X, np.column_stack(codes).astype(np.min_scalar_type(len(slots))), frame.y.to_numpy(float)
    by_name = dict(zip(names, sets.T, strict=True))
    W = np.array([by_name.get(name, np.zeros(len(sets))) for name in [*slots, "intercept"]])
    arguments = (*rows, W, numba.get_num_threads()) if len(sets) > 1 else (*rows, W.ravel())
    kernel(*arguments)
    return lambda: kernel(*arguments)


def mse_glum(frame):
    """It gives the fitted model, so that its predictions can be checked untimed."""
    import glum

    X, y = frame.drop(columns="y"), frame.y.to_numpy()
    return lambda: glum.GeneralizedLinearRegressor(alpha=0, drop_first=True, family="normal").fit(X, y)


_R = """
suppressMessages({{library(quantreg); library(Matrix)}})
d <- read.csv(commandArgs(TRUE)[1])
for (name in c({categories})) d[[name]] <- factor(d[[name]])
X <- sparse.model.matrix(y ~ ., d); turned <- t(X); room <- list(tmpmax = 1e7, nnzlmax = 1e7, nsubmax = 1e7)
A <- {design}
seconds <- system.time(b <- suppressWarnings({fit})$coefficients)[3]
e <- d$y - as.vector(X %*% b)
cat(seconds, sprintf("%.17g", mean(e * ({q} - (e < 0)))))
"""


@cache
def has_r():
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(["Rscript", "-e", "library(quantreg)"], capture_output=True).returncode
    )


def quantile_r(frame, q, nonnegative=False):
    """R's quantreg, by its quickest method for the table. Gives the solver's own seconds, and its loss.

    `nonnegative` bounds every weight but the intercept, and is for numbers.
    """
    design, fit = "as.matrix(X)", f"rq.fit.pfn(A, d$y, tau = {q})"
    if nonnegative:
        fit = f"rq.fit.fnc(A, d$y, R = diag(ncol(A))[-1, , drop = FALSE], r = rep(0, ncol(A) - 1), tau = {q})"
    if categories := categories_of(frame):
        design = 'new("matrix.csr", ra = turned@x, ja = turned@i + 1L, ia = turned@p + 1L, dimension = dim(X))'
        fit = f"rq.fit.sfn(A, d$y, tau = {q}, control = room)"
    script = _R.format(categories=", ".join(map(repr, categories)), design=design, fit=fit, q=q)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(f"{folder}/table.csv", index=False)
        with open(f"{folder}/fit.R", "w") as file:
            file.write(script)
        printed = subprocess.check_output(["Rscript", f"{folder}/fit.R", f"{folder}/table.csv"], text=True)
    return tuple(map(float, printed.split()))

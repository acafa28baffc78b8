"""The strongest ways that we know to do fastloss's jobs without it, and the workload.

A peer takes the table, lays it out as it likes (not timed), and returns the function to time.
Weights end in the intercept.
"""

import numpy as np

SUMS = ("early+4*late+6*late:5", "early+4*late+50*outside:inf,15", "huber:5+quantile:0.9+late:15")


def orders(rows, features, seed=0):
    """Skewed features, noise that grows with the first, 2% corrupted records; and the true weights."""
    rng = np.random.default_rng(seed)
    X = rng.gamma(2, 2, (rows, features))
    weights = np.append(rng.normal(1, 1, features), 8)
    noise = rng.normal(size=rows) * (1 + 0.3 * X[:, 0])
    delays = (rng.random(rows) < 0.02) * rng.exponential(30, rows)
    return X, X @ weights[:-1] + weights[-1] + noise + delays, weights


SCATTERED, CLUSTERED = 1, 0.02


def candidates(weights, count, spread):
    return weights + spread * np.random.default_rng(1).uniform(-1, 1, (count, len(weights)))


def with_ones(X):
    return np.column_stack([X, np.ones(len(X))])


def mae_numpy(X, y):
    """In blocks that stay in the cache, without temporaries."""
    table = with_ones(X)

    def run(sets):
        size, columns, totals = max(64, 32768 // len(sets)), sets.T.copy(), np.zeros(len(sets))
        for start in range(0, len(y), size):
            misses = table[start : start + size] @ columns
            misses -= y[start : start + size, None]
            totals += np.abs(misses, out=misses).sum(axis=0)
        return totals / len(y)

    return run


def mae_jax(X, y):
    """A compiled scan over blocks of 1,000 rows, which must divide the row count."""
    import jax

    jax.config.update("jax_enable_x64", True)
    jnp = jax.numpy
    blocks = jnp.asarray(with_ones(X).reshape(len(y) // 1000, 1000, -1)), jnp.asarray(y.reshape(-1, 1000, 1))

    @jax.jit
    def totals(blocks, sets):
        def step(sums, block):
            table, targets = block
            return sums + jnp.abs(table @ sets.T - targets).sum(axis=0), None

        return jax.lax.scan(step, jnp.zeros(len(sets)), blocks)[0]

    return lambda sets: np.asarray(totals(blocks, sets)) / len(y)


_NUMBA_SOURCE = """
def scores(columns, y, sets, threads):
    sums = np.zeros((threads, len(sets)))
    for thread in numba.prange(threads):
        for start in range(thread * 1024, len(y), threads * 1024):
            targets = y[start : start + 1024]
            {slices}
            for k in range(len(sets)):
                {weights}; b = sets[k, -1]; total = 0.0
                for i in range(len(targets)):
                    total += abs({terms} + b - targets[i])
                sums[thread, k] += total
    return sums.sum(0) / len(y)
"""


def mae_numba(X, y):
    """An expert's kernel for one model: blocked, threaded, fast-math, and unrolled for its feature count."""
    import numba

    each, scope = range(X.shape[1]), {"np": np, "numba": numba}
    source = _NUMBA_SOURCE.format(
        slices="; ".join(f"x{j} = columns[{j}, start : start + 1024]" for j in each),
        weights="; ".join(f"w{j} = sets[k, {j}]" for j in each),
        terms=" + ".join(f"w{j} * x{j}[i]" for j in each),
    )
    exec(source, scope)
    scores, columns, threads = (
        numba.njit(parallel=True, fastmath=True)(scope["scores"]),
        X.T.copy(),
        numba.get_num_threads(),
    )
    return lambda sets: scores(columns, y, sets, threads)


def mse_gram(X, y):
    """Fast, but wrong once a feature is as large as a timestamp."""
    table = with_ones(X)
    return lambda sets: (((sets @ (table.T @ table)) * sets).sum(axis=1) - 2 * sets @ (table.T @ y) + y @ y) / len(y)


def mse_qr(X, y):
    table = np.column_stack([with_ones(X), y])

    def run(sets):
        triangle = np.linalg.qr(table, mode="r")
        return np.square(sets @ triangle[:, :-1].T - triangle[:, -1]).sum(axis=1) / len(y)

    return run


def mae_sweep_sorted(X, y):
    """Along the first weight: sort the rows' kinks, and take prefix sums."""

    def run(weights, values):
        kinks = (y - X[:, 1:] @ weights[1:-1] - weights[-1]) / X[:, 0]
        order = np.argsort(kinks)
        kinks, masses = kinks[order], np.abs(X[order, 0])
        mass, moment = np.append(0, np.cumsum(masses)), np.append(0, np.cumsum(masses * kinks))
        passed = np.searchsorted(kinks, values)
        return (values * (2 * mass[passed] - mass[-1]) - 2 * moment[passed] + moment[-1]) / len(y)

    return run


def quantile_pyqreg(X, y):
    """pyqreg2's solver alone, without its covariance step."""
    import pyqreg

    model = pyqreg.QuantReg(y, np.asfortranarray(with_ones(X)))
    return model.fit_ipm if len(y) < 100_000 else lambda q: model.fit_preproc_ipm(q, np.random.default_rng(0))


def quantile_pinball(X, y):
    """pinball-qr's port of Portnoy and Koenker's method."""
    import pinball

    return lambda q: estimator_weights(pinball.QuantileRegressor(tau=q, method="pfn").fit(X, y))


def estimator_weights(model):
    return np.append(model.coef_, model.intercept_)


def huber_newton(X, y):
    """Newton's method on BLAS's threads, from least squares. It is exact once no row changes its segment."""
    table = with_ones(X)

    def run(width):
        gram, inside = table.T @ table, None
        weights = np.linalg.solve(gram, y @ table)
        while True:
            misses = table @ weights - y
            if np.array_equal(inside, inside := np.abs(misses) <= width):
                return weights
            outer = table[~inside]
            weights = weights - np.linalg.solve(gram - outer.T @ outer, misses.clip(-width, width) @ table)

    return run

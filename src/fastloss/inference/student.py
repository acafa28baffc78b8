"""Student's t, without SciPy."""

from __future__ import annotations

import math
from functools import cache, lru_cache

import numpy as np

from ..engine.block import Floats, Ints


@cache
def _gauss_legendre() -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(64)


@lru_cache(4096)
def t_reach(level: float, freedom: int) -> float:
    """The value that t stays within, on both sides, with the chance `level`.

    With t = sqrt(freedom) tan(angle), the angle's density is cos(angle) to the power of freedom - 1.
    """
    nodes, weights = _gauss_legendre()
    last = min(math.pi / 2, 10 / math.sqrt(freedom))  # nothing lies beyond

    def density(angle: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.exp((freedom - 1) * np.log1p(-2 * np.sin(angle / 2) ** 2)))

    def mass(angle: float) -> float:
        return angle / 2 * float(weights @ density(angle / 2 * (nodes + 1)))

    wanted, angle = level * mass(last), 0.0
    for _ in range(100):  # the mass is concave, so Newton's method climbs straight to it
        angle += (step := (wanted - mass(angle)) / float(density(angle)))
        if step <= 1e-13 * angle:
            break
    return math.sqrt(freedom) * math.tan(angle)


def t_reaches(level: float, freedoms: Ints) -> Floats:
    """Past a thousand, the freedom counts to two digits, which changes the reach by a hundredth of a percent."""
    units = np.where(freedoms > 1000, 10 ** np.log10(freedoms).astype(np.int64) // 10, 1)
    distinct, places = np.unique(freedoms // units * units, return_inverse=True)
    return np.array([t_reach(level, each) for each in distinct.tolist()])[places]

"""Rows that lie on a kink in masses, as when most targets are zero.

They are too many to keep, and no single slope will do for them all. So they fold with multipliers that
vary with their features, by the dual's tilt, and those of them in the sample make up what that leaves over.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .. import kernel
from ..engine.block import Block
from ..losses import Kind, Loss, Term
from .dual import Dual
from .interior import Program, Solver, Units


def on_kinks(rows: Block, loss: Loss, dual: Dual) -> NDArray[np.bool_]:
    """For each kink and row, whether the row ties there at the dual's anchor."""
    tilted = dual._replace(tilt=np.zeros(len(dual.anchor)))
    return kernel.active.multipliers(rows, loss, tilted)[1][: len(loss.of_kind(Kind.KINK)), : rows.rows] > 0


def with_tilt(dual: Dual, loss: Loss, solver: Solver) -> tuple[Dual, Block]:
    """The tilt that gives the solver's tied rows the balance that their own multipliers gave; and those rows."""
    program = solver.program
    terms, rows = np.divmod(np.flatnonzero(on_kinks(program.rows, loss, dual)), program.rows.rows)
    if len(rows) == 0:
        return dual, program.rows.pick(rows)
    tied, weights = program.rows.take(rows), program.weights[terms, rows]
    low, high = np.array([(kink.low, kink.high) for kink in loss.of_kind(Kind.KINK)])[terms].T
    # The rule's share, less 1/2, is the slope of Huber's loss of width 1/2 at x . tilt. So the tilt is a Huber
    # fit to targets of zero, with a linear term; a little less of that keeps the fit bounded.
    surplus = tied.padded(weights * (low + high) / 2 - solver.multipliers[terms, rows])
    linear, masses = kernel.active.column_sums(tied, surplus * (1 - 1e-9), False), weights * (high - low)
    tied.strips[:, tied.features] = 0
    terms_of_huber, zero = [Term(Kind.BEND, 0, -0.5, 0.5)], np.zeros(len(dual.anchor))
    huber = Program(tied, terms_of_huber, tied.padded(masses)[None], zero, program.basis, linear)
    fit = Solver(huber, Units(1, 1, masses.mean()), 0.03, solver.threads)
    fit.run(1e-5, 1e6)
    return dual._replace(tilt=fit.shift), program.rows.pick(np.unique(rows))

"""What a minimiser hands to the certificate."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..engine.block import Floats, Ints


class Dual(NamedTuple):
    """A multiplier for each row and each term of the loss, in space that does not grow with the rows.

    The rows in `ids`, which ascend, have theirs listed. The others follow a rule (csrc/dual.pxi): the term's
    slope at the row's miss under `anchor`. Inside a bend that miss is first moved by x . `shift`. With a
    `tilt`, a row within `blur` of a kink takes the share 1/2 + x . `tilt` of the way between its two slopes.
    Under `max`, rows that are not listed have none.
    """

    anchor: Floats
    shift: Floats | None = None
    tilt: Floats | None = None
    blur: float = 0.0
    ids: Ints = np.empty(0, np.int64)
    multipliers: Floats = np.empty((0, 1))  # (rows, terms)


class Proposal(NamedTuple):
    weights: Floats
    dual: Dual
    # A gap that the certificate must not exceed even where rounding would excuse it. Without this, one
    # wild outlier would make any weights as good as the best, to 13 digits.
    tolerance: float = math.inf

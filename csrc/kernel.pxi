# The whole kernel. `_baseline.pyx`, `_avx2.pyx` and `_avx512.pyx` each build it with their own flags.
# Every `def` here works on one block of rows with the GIL released; `_baseline.pyi` describes them.

from libc.float cimport DBL_EPSILON, DBL_MAX, DBL_MIN
from libc.math cimport INFINITY, fabs, hypot, sqrt
from libc.stdlib cimport calloc, free
from libc.string cimport memchr, memcpy, memset

import numpy as np

include "vector.pxi"
include "table.pxi"
include "codes.pxi"
include "pack.pxi"
include "losses.pxi"
include "misses.pxi"
include "tile.pxi"
include "pairs.pxi"
include "score.pxi"
include "panel.pxi"
include "factor.pxi"
include "tangent.pxi"
include "sieve.pxi"
include "fold.pxi"
include "boxes.pxi"
include "sweep.pxi"
include "crossings.pxi"
include "groups.pxi"
include "compare.pxi"
include "worst.pxi"
include "gram.pxi"
include "cholesky.pxi"
include "interior.pxi"
include "dual.pxi"
include "scales.pxi"
include "select.pxi"
include "newton.pxi"
include "certificate.pxi"

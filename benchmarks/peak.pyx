"""Nothing but independent multiply-adds: the hardware's limit for the tile."""

include "vector.pxi"


def multiply_adds(long rounds, double factor):
    """How many it did, and a result that keeps the compiler from skipping them."""
    cdef vec sums[12]
    cdef long _round
    cdef int i
    with nogil:
        for i in range(12):
            sums[i] = splat(i)
        for _round in range(rounds):
            for i in range(12):
                sums[i] = vfma(sums[i], splat(factor), splat(factor))
        for i in range(1, 12):
            sums[0] += sums[i]
    return rounds * 12 * LANES, lane_sum(sums[0])

# The hot loop: prediction, miss and loss fused in registers. No miss is ever stored.
# It is written once; the callers below it pass constants, and inlining makes a copy for each.


cdef inline void score_tile(
    Table table, Loss loss, const double* weights, int sets, int vectors, double* totals
) noexcept nogil:
    """Every shape adds a set's rows in the same order, so a score does not depend on its neighbours."""
    cdef vec r[MOST_IN_TILE]
    cdef vec rounding[MOST_IN_TILE]
    cdef vec sums[WIDE_SETS]
    cdef vec value
    cdef const double* x = table.data
    cdef size left = table.rows
    cdef int part, k, v
    for k in range(sets):
        sums[k] = splat(0)
    while left > 0:
        for part in range(STRIP // (vectors * LANES)):
            miss_tile(x, table.features, weights, sets, vectors, loss.kind == OUTSIDE, r, rounding)
            if left < vectors * LANES:  # every loss of a zero miss is zero
                for v in range(vectors):
                    for k in range(sets):
                        r[k * vectors + v] = where(is_live(left, v * LANES), r[k * vectors + v])
            for v in range(vectors):
                for k in range(sets):
                    value = piece(loss, r[k * vectors + v], rounding[k * vectors + v]).value
                    if loss.kind == LARGEST:
                        sums[k] = vmax(sums[k], value)
                    elif table.weighted:
                        sums[k] = vfma(value, load(x + (table.features + 1) * STRIP + v * LANES), sums[k])
                    else:
                        sums[k] += value
            x += vectors * LANES
            left -= vectors * LANES
        x += table.pitch - STRIP
    for k in range(sets):
        if loss.kind == LARGEST:
            totals[k] = max(totals[k], lane_max(sums[k]))
        else:
            totals[k] += lane_sum(sums[k])


cdef inline size score_tiles(
    Table table, size features, Loss loss, const double* weights, size count, int sets, int vectors,
    double* totals
) noexcept nogil:
    """Score as many whole tiles of sets as there are, and return how many sets that was."""
    cdef size done = 0
    table.features = features
    while done + sets <= count:
        score_tile(table, loss, weights + done * (features + 1), sets, vectors, totals + done)
        done += sets
    return done


cdef inline void score_by_width(
    Table table, bint weighted, Loss loss, const double* weights, size count, double* totals
) noexcept nogil:
    cdef size done, features = table.features
    table.weighted = weighted
    if loss.kind == OUTSIDE:  # the rounding of each miss takes half of the registers
        done = score_tiles(table, features, loss, weights, count, NARROW_SETS - 1, NARROW_VECTORS, totals)
    elif features == 1:
        done = score_tiles(table, 1, loss, weights, count, NARROW_SETS, NARROW_VECTORS, totals)
    elif features == 2:
        done = score_tiles(table, 2, loss, weights, count, NARROW_SETS, NARROW_VECTORS, totals)
    elif features == 3:
        done = score_tiles(table, 3, loss, weights, count, NARROW_SETS, NARROW_VECTORS, totals)
    elif features == 4:
        done = score_tiles(table, 4, loss, weights, count, NARROW_SETS, NARROW_VECTORS, totals)
    else:
        done = score_tiles(table, features, loss, weights, count, WIDE_SETS, WIDE_VECTORS, totals)
    weights += done * (features + 1)
    score_tiles(table, features, loss, weights, count - done, 1, WIDE_VECTORS, totals + done)


cdef inline void score_as(
    int kind, Table table, Loss loss, const double* weights, size count, double* totals
) noexcept nogil:
    loss.kind = kind
    if table.weighted and kind != LARGEST:
        score_by_width(table, True, loss, weights, count, totals)
    else:
        score_by_width(table, False, loss, weights, count, totals)


cdef void score_batch(Table table, Loss loss, const double* weights, size count, double* totals) noexcept nogil:
    if loss.kind == SQUARE:
        score_as(SQUARE, table, loss, weights, count, totals)
    elif loss.kind == ABSOLUTE:
        score_as(ABSOLUTE, table, loss, weights, count, totals)
    elif loss.kind == LARGEST:
        score_as(LARGEST, table, loss, weights, count, totals)
    elif loss.kind == QUANTILE:
        score_as(QUANTILE, table, loss, weights, count, totals)
    elif loss.kind == EXPECTILE:
        score_as(EXPECTILE, table, loss, weights, count, totals)
    elif loss.kind == HUBER:
        score_as(HUBER, table, loss, weights, count, totals)
    elif loss.kind == OUTSIDE:
        score_as(OUTSIDE, table, loss, weights, count, totals)
    else:  # a loss without a line above is right, only slower
        score_tiles(table, table.features, loss, weights, count, 1, WIDE_VECTORS, totals)


cdef void score_rows(Table table, Loss loss, const double* weights, size count, double* totals) noexcept nogil:
    """Add each set's loss over the table to `totals`, a cache-sized batch of rows at a time."""
    cdef size start = 0, step = STRIP * max(4, min(64, 3072 // table.pitch))
    while start < table.rows:
        score_batch(rows_from(table, start, step), loss, weights, count, totals)
        start += step


def score(block, const double[:, ::1] weights, loss):
    cdef Table table = table_of(block)
    cdef Loss settings = loss_of(loss)
    result = np.zeros(weights.shape[0])
    cdef double[::1] totals = result
    with nogil:
        score_rows(table, settings, &weights[0, 0], weights.shape[0], &totals[0])
    return result


def divide(double[::1] totals, double weight):
    cdef size k
    for k in range(totals.shape[0]):
        totals[k] /= weight

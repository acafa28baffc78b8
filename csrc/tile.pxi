# The hot loop: prediction, miss and loss fused in registers. No miss is ever stored.
# It is written once; the callers below it pass constants, and inlining makes a copy for each.


cdef inline void score_tile(
    Table table, Loss loss, const double* weights, int sets, int vectors, bint padded, double* totals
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
            if padded:  # every loss of a zero miss is zero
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


cdef struct Job:
    Table table
    Loss loss
    const double* weights
    size count
    double* totals
    size upcoming  # doubles in the next batch, which follows this one in memory


cdef inline size score_tiles(Job job, size features, int sets, int vectors, bint padded) noexcept nogil:
    """Score as many whole tiles of sets as there are, and return how many sets that was."""
    cdef size done = 0, fetched = 0, i
    cdef const double* upcoming = row_at(job.table, job.table.rows)
    job.table.features = features
    while done + sets <= job.count:
        if done and fetched < job.upcoming:  # the first tile keeps memory busy by itself
            for i in range(24):
                prefetch(upcoming, fetched + 8 * i)
            fetched += 8 * 24
        score_tile(job.table, job.loss, job.weights + done * (features + 1), sets, vectors, padded, job.totals + done)
        done += sets
    return done


cdef inline void score_by_width(Job job, bint weighted) noexcept nogil:
    cdef size done, features = job.table.features
    cdef int narrow = NARROW_SETS, wide = WIDE_SETS
    if job.loss.kind == OUTSIDE:  # its roundings take half of the registers
        narrow = wide = WIDE_SETS // 2
    job.table.weighted = weighted
    if job.loss.kind == SCREENED_OUTSIDE:
        done = score_tiles(job, features, wide, TILE_VECTORS, False)
    elif features == 1:
        done = score_tiles(job, 1, narrow, TILE_VECTORS, False)
    elif features == 2:
        done = score_tiles(job, 2, narrow, TILE_VECTORS, False)
    elif features == 3:
        done = score_tiles(job, 3, narrow, TILE_VECTORS, False)
    elif features == 4:
        done = score_tiles(job, 4, narrow, TILE_VECTORS, False)
    else:
        done = score_tiles(job, features, wide, TILE_VECTORS, False)
    job.weights += done * (features + 1)
    job.totals += done
    job.count -= done
    score_tiles(job, features, 1, LONE_VECTORS, False)


cdef inline void score_as(int kind, Job job) noexcept nogil:
    cdef Table last = rows_from(job.table, job.table.rows // STRIP * STRIP, STRIP)
    job.loss.kind = kind
    job.table.rows -= last.rows
    if job.table.rows and job.table.weighted and kind != LARGEST:
        score_by_width(job, True)
    elif job.table.rows:
        score_by_width(job, False)
    if last.rows:  # a strip with padding has a tile of its own, which keeps the masking out of the others
        job.table = last
        score_tiles(job, last.features, 1, LONE_VECTORS, True)


# One C function a loss: with all the copies in a single function, GCC spills registers in the hot loops.

cdef void score_square(Job job) noexcept nogil:
    score_as(SQUARE, job)


cdef void score_absolute(Job job) noexcept nogil:
    score_as(ABSOLUTE, job)


cdef void score_largest(Job job) noexcept nogil:
    score_as(LARGEST, job)


cdef void score_quantile(Job job) noexcept nogil:
    score_as(QUANTILE, job)


cdef void score_expectile(Job job) noexcept nogil:
    score_as(EXPECTILE, job)


cdef void score_huber(Job job) noexcept nogil:
    score_as(HUBER, job)


cdef void score_outside(Job job) noexcept nogil:
    score_as(OUTSIDE, job)


cdef void score_screened(Job job) noexcept nogil:
    """Working out roundings doubles a wide tile's work, so do it only for the sets that turn out to need it."""
    cdef double found[96]
    cdef Job some = job, one = job
    cdef size width = job.table.features + 1, start, k
    some.totals, one.count, one.upcoming = found, 1, 0
    for start in range(0, job.count, 96):
        some.weights, some.count = job.weights + start * width, min(96, job.count - start)
        memcpy(found, job.totals + start, some.count * sizeof(double))
        score_as(SCREENED_OUTSIDE, some)
        some.upcoming = 0
        for k in range(some.count):
            if found[k] == found[k]:
                job.totals[start + k] = found[k]
            else:
                one.weights, one.totals = some.weights + k * width, job.totals + start + k
                score_outside(one)


ctypedef void (*Scorer)(Job job) noexcept nogil

cdef Scorer SCORERS[KINDS]
SCORERS[:] = [
    score_square, score_absolute, score_largest, score_quantile, score_expectile, score_huber, score_outside,
    score_screened
]


cdef void score_rows(Table table, Loss loss, const double* weights, size count, double* totals) noexcept nogil:
    """Add each set's loss over the table to `totals`, a cache-sized batch of rows at a time."""
    cdef size start = 0, step = STRIP * max(8, min(64, 3072 // table.pitch))
    cdef Job job
    job.loss, job.weights, job.count, job.totals = loss, weights, count, totals
    while start < table.rows:
        job.table = rows_from(table, start, step)
        job.upcoming = min(step, table.rows - start - step) // STRIP * table.pitch
        SCORERS[loss.kind](job)
        start += step


cdef enum:
    MOST_UNSCREENED = 8  # weights


cdef Loss screened(Loss loss, block, const double[:, ::1] weights) except *:
    """The loss, or the screened form of `outside` where that pays."""
    if loss.kind == OUTSIDE and weights.shape[1] > MOST_UNSCREENED and weights.shape[0] >= 8:
        loss.kind = SCREENED_OUTSIDE
        loss.doubt = 2 * rounding_rate(weights.shape[1]) * miss_bound(weights, measure(block))
    return loss


def score(block, const double[:, ::1] weights, loss):
    cdef Table table = table_of(block)
    cdef Loss settings = screened(loss_of(loss), block, weights)
    result = np.zeros(weights.shape[0])
    cdef double[::1] totals = result
    with nogil:
        score_rows(table, settings, &weights[0, 0], weights.shape[0], &totals[0])
    return result


def divide(double[::1] totals, double weight):
    cdef size k
    for k in range(totals.shape[0]):
        totals[k] /= weight

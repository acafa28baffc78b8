# The hot loop: prediction, miss and loss fused in registers. No miss is ever stored.
# It is written once; the callers below it pass constants, and inlining makes a copy for each.


cdef struct Fetch:  # a tile's share in fetching the next batch
    const double* start
    size lines  # for each strip


cdef inline bint score_tile(
    Table table, Loss loss, const double* weights, int sets, int vectors, bint padded, Fetch fetch, double* totals
) noexcept nogil:
    """Every shape adds a set's rows in the same order, so a score does not depend on its neighbours.

    False, with nothing added, if some miss passes a step by so little that it takes its rounding to tell.
    """
    cdef vec r[MOST_IN_TILE]
    cdef vec rounding[MOST_IN_TILE]
    cdef vec values[MOST_IN_TILE]
    cdef vec sums[TILE_SETS]
    cdef vec nearest[2]
    cdef vec value
    cdef size left = table.rows, line
    cdef int parts = max(1, STRIP // (vectors * LANES)), strips = parts * vectors * LANES // STRIP, part, k, v
    nearest[0] = nearest[1] = splat(INFINITY)
    for k in range(sets):
        sums[k] = splat(0)
    while left > 0:
        if table.codes.categories:
            prefetch_tile(table, 0, vectors)
        for line in range(fetch.lines):
            prefetch(fetch.start, 8 * line)
        fetch.start += 8 * fetch.lines
        for part in range(parts):
            miss_tile(table, weights, sets, vectors, loss.shape == MEASURED, r, rounding)
            if padded:  # every loss of a zero miss is zero
                for v in range(vectors):
                    for k in range(sets):
                        r[k * vectors + v] = where(is_live(left, v * LANES), r[k * vectors + v])
            if loss.shape >= GENERAL:
                general_values(loss, sets * vectors, r, rounding, values, nearest)
            for v in range(vectors):
                for k in range(sets):
                    if loss.shape >= GENERAL:
                        value = values[k * vectors + v]
                    else:
                        value = local(loss, r[k * vectors + v], splat(0)).value
                    if loss.shape == LARGEST:
                        sums[k] = vmax(sums[k], value)
                    elif table.weighted:
                        sums[k] = vfma(value, load(row_at(table, v * LANES) + (table.features + 1) * STRIP), sums[k])
                    else:
                        sums[k] += value
            table.data += vectors * LANES
            table.codes = codes_on(table.codes, vectors * LANES)
            left -= vectors * LANES
        table.data += strips * (table.pitch - STRIP)
        table.codes = codes_on(table.codes, strips * (table.codes.categories - 1) * STRIP)
    if loss.shape == GENERAL and mask_bits(less(vmin(nearest[0], nearest[1]), splat(loss.doubt))):
        return False
    for k in range(sets):
        if loss.shape == LARGEST:
            totals[k] = max(totals[k], lane_max(sums[k]))
        else:
            totals[k] += lane_sum(sums[k])
    return True


cdef struct Job:
    Table table
    Loss loss
    const double* weights
    size count
    double* totals
    size upcoming  # doubles in the next batch, which follows this one in memory


cdef inline size score_tiles(Job job, size features, int sets, int vectors, bint padded) noexcept nogil:
    """Score as many whole tiles of sets as there are, and return how many sets that was."""
    cdef size done = 0, fetched = 0, run = 1, count, tiles = job.count // sets
    cdef const double* weights
    cdef Fetch fetch
    job.table.features = features
    while done + sets <= job.count:
        fetch = Fetch(row_at(job.table, job.table.rows) + fetched, 0)
        if sets > 1 and tiles > 1 and fetched < job.upcoming:  # a lone tile keeps memory busy by itself
            fetch.lines = (job.table.pitch // 8 + tiles - 1) // tiles
            fetched += 8 * fetch.lines * (job.table.rows // STRIP)
        weights, count = job.weights + done * width_of(job.table), sets
        if score_tile(job.table, job.loss, weights, sets, vectors, padded, fetch, job.totals + done):
            run = max(1, run // 2)
        else:  # measuring gives the same bits, so where doubt is common, measure ever more sets straight away
            count, run = min(sets * run, job.count - done), 4 * run
            score_measured(Job(job.table, job.loss, weights, count, job.totals + done, 0))
        done += count
    return done


cdef inline void score_by_width(Job job, bint weighted) noexcept nogil:
    cdef size done, features = job.table.features
    cdef int narrow = NARROW_SETS, wide = TILE_SETS
    if job.loss.shape >= GENERAL:  # its values take half of the registers
        narrow = wide = GENERAL_SETS
    job.table = without_codes(job.table)
    job.table.weighted = weighted
    if features == 1:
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


cdef inline void score_as(int shape, Job job) noexcept nogil:
    cdef int vectors = CODED_VECTORS if shape < GENERAL else LONE_VECTORS
    cdef size whole = max(<size>STRIP, vectors * LANES) if job.table.codes.categories else STRIP
    cdef Table last = rows_from(job.table, job.table.rows & -whole, whole)
    job.loss.shape = shape
    job.table.rows -= last.rows
    if job.table.rows and job.table.codes.categories:  # many sets go by panels instead
        if job.table.codes.is_long or job.table.codes.scales:
            score_tiles(job, job.table.features, 1, vectors, False)
        else:
            job.table.codes.is_long, job.table.codes.scales = False, NULL
            score_tiles(job, job.table.features, 1, vectors, False)
    elif job.table.rows and job.table.weighted and shape != LARGEST:
        score_by_width(job, True)
    elif job.table.rows:
        score_by_width(job, False)
    if last.rows:  # the rows that fill no tile have one of their own, which keeps the masking out of the others
        job.table = last
        score_tiles(job, last.features, 1, LONE_VECTORS, True)


# One C function a shape: with all the copies in a single function, GCC spills registers in the hot loops.

cdef void score_square(Job job) noexcept nogil:
    score_as(SQUARE, job)


cdef void score_absolute(Job job) noexcept nogil:
    score_as(ABSOLUTE, job)


cdef void score_largest(Job job) noexcept nogil:
    score_as(LARGEST, job)


cdef void score_two_slopes(Job job) noexcept nogil:
    score_as(TWO_SLOPES, job)


cdef void score_two_curvatures(Job job) noexcept nogil:
    score_as(TWO_CURVATURES, job)


cdef void score_huber(Job job) noexcept nogil:
    score_as(HUBER, job)


cdef void score_general(Job job) noexcept nogil:
    score_as(GENERAL, job)


cdef void score_measured(Job job) noexcept nogil:
    score_as(MEASURED, job)


ctypedef void (*Scorer)(Job job) noexcept nogil

cdef Scorer SCORERS[SHAPES]
SCORERS[:] = [
    score_square, score_absolute, score_largest, score_two_slopes, score_two_curvatures, score_huber, score_general,
    score_measured
]


cdef inline void score_plainly(Job job) noexcept nogil:
    SCORERS[job.loss.shape](job)


cdef enum:
    TILE_DOUBLES = 3072  # a batch of rows stays in the first-level cache while all the sets go over it


cdef inline size tile_rows(Table table) noexcept nogil:
    cdef size strips = max(8, min(64, TILE_DOUBLES // table.pitch))
    return STRIP * (strips & -2 if table.codes.categories else strips)  # whole tiles

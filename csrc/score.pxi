# Scoring a block: its batches go to the plain tile, or by pairs.


cdef double largest_rounding(Table batch, const double* weights) noexcept nogil:
    cdef vec r[LONE_VECTORS]
    cdef vec rounding[LONE_VECTORS]
    cdef vec most = splat(0)
    cdef size row = 0
    cdef int v
    while row < batch.rows:
        miss_tile(rows_from(batch, row, STRIP), weights, 1, LONE_VECTORS, True, r, rounding)
        for v in range(LONE_VECTORS):
            most = vmax(most, rounding[v])
        row += LONE_VECTORS * LANES
    return lane_max(most)


cdef void score_rows(
    Table table, Loss loss, const double* weights, size count, double* totals, double elsewhere
) noexcept nogil:
    """Add each set's loss over the table to `totals`, a cache-sized batch of rows at a time.

    Other rows are known to add at least `elsewhere` to each.
    """
    cdef size start = 0, step = tile_rows(table), width = width_of(table), j, k
    cdef bint has_steps = loss.count > loss.kinks + loss.bends
    cdef uint8_t* is_plain = <uint8_t*>calloc(count, 1) if pairing_pays(table, loss, count) else NULL
    # Steps and pairs need the misses' rounding. For many sets, bounding it by their largest weights is cheaper.
    cdef double* largest = <double*>calloc(width, sizeof(double)) if is_plain or (has_steps and count >= 8) else NULL
    cdef Job job
    job.loss, job.weights, job.count, job.totals = loss, weights, count, totals
    for k in range(count if largest else 0):
        for j in range(width):
            largest[j] = max(largest[j], fabs(weights[k * width + j]))
    if has_steps:
        job.loss.shape = GENERAL if largest else MEASURED
    while start < table.rows:
        job.table = rows_from(table, start, step)
        job.upcoming = min(step, table.rows - start - step) // STRIP * table.pitch
        if has_steps and largest:
            job.loss.doubt = 2 * largest_rounding(job.table, largest)
        if is_plain and largest:
            score_mostly_by_pairs(job, Pairing(is_plain, largest, elsewhere / table.rows))
        else:
            score_plainly(job)
        start += step
    free(largest)
    free(is_plain)


def score(block, const double[:, ::1] weights, loss):
    cdef Table table = table_of(block)
    cdef Loss settings = loss_of(loss)
    result = np.zeros(weights.shape[0])
    cdef double[::1] totals = result
    with nogil:
        score_rows(table, settings, &weights[0, 0], weights.shape[0], &totals[0], 0)
    return result


def divide(double[::1] totals, double weight):
    cdef size k
    for k in range(totals.shape[0]):
        totals[k] /= weight

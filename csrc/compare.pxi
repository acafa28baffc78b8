# Two sets on the same rows: who is closer, and each loss's paired difference with its spread.
# The rows come sorted: each group is a run of them, and so is each of the cells that clusters are made of.

cdef enum:  # a group's counts
    PAIR_WEIGHT = 0
    WINS_A = 1
    WINS_B = 2
    MISS_A = 3
    MISS_B = 4
    COUNTS = 5

cdef enum:
    SIDE = BATCH + 8  # from A's values to B's. A run may start at any row, and is read in whole vectors

cdef enum:  # one loss's summary; d is a row's loss under A less its loss under B, and w the row's weight
    TOTAL_A = 0
    TOTAL_B = 1
    TOTAL_D = 2
    SQUARED_WEIGHT = 3  # the sum of w^2
    CENTRE = 4          # the mean of d, weighted by w^2
    SPREAD = 5          # the norm of w (d - CENTRE); kept as a root, so that it stays in range
    PAIRED = 6


cdef void pool_paired(double* into, const double* other, bint largest) noexcept nogil:
    cdef double both = into[SQUARED_WEIGHT] + other[SQUARED_WEIGHT], shift = other[CENTRE] - into[CENTRE]
    cdef size i
    for i in range(TOTAL_D + 1):
        into[i] = max(into[i], other[i]) if largest else into[i] + other[i]
    if other[SQUARED_WEIGHT] > 0:
        into[SPREAD] = hypot(
            hypot(into[SPREAD], other[SPREAD]), shift * sqrt(into[SQUARED_WEIGHT] / both * other[SQUARED_WEIGHT])
        )
        into[CENTRE] += shift * (other[SQUARED_WEIGHT] / both)
        into[SQUARED_WEIGHT] = both


cdef inline void add_largest(const double* values, size rows, double* into) noexcept nogil:
    cdef vec a = splat(0), b = splat(0)
    cdef size row = 0
    while row < rows:
        a = vmax(a, where(is_live(rows, row), load(values + row)))
        b = vmax(b, where(is_live(rows, row), load(values + SIDE + row)))
        row += LANES
    into[TOTAL_A], into[TOTAL_B] = max(into[TOTAL_A], lane_max(a)), max(into[TOTAL_B], lane_max(b))


cdef inline vec load_live(const double* values, size rows, size row) noexcept nogil:
    return load(values + row) if row + LANES <= rows else where(is_live(rows, row), load(values + row))


cdef inline void add_paired(
    const double* values, const double* weights, size rows, double* weighted_differences, double* into
) noexcept nogil:
    cdef double summary[PAIRED]
    cdef vec sums[PAIRED]
    cdef vec a, b, weight, scale, largest = splat(0)
    cdef size row = 0, i
    for i in range(PAIRED):
        sums[i] = splat(0)
    while row < rows:
        a, b = load_live(values, rows, row), load_live(values + SIDE, rows, row)
        weight = load_live(weights, rows, row)
        store(weighted_differences + row, weight * (a - b))
        largest = vmax(largest, vabs(a - b))
        sums[TOTAL_A] += weight * a
        sums[TOTAL_B] += weight * b
        sums[TOTAL_D] += weight * (a - b)
        sums[SQUARED_WEIGHT] += weight * weight
        sums[CENTRE] += weight * (weight * (a - b))
        row += LANES
    for i in range(PAIRED):
        summary[i] = lane_sum(sums[i])
    if summary[SQUARED_WEIGHT] > 0:
        summary[CENTRE] /= summary[SQUARED_WEIGHT]
        scale, row = splat(unit_scale(lane_max(largest))), 0
        while row < rows:
            a = load(values + row) - load(values + SIDE + row) - splat(summary[CENTRE])
            a = where(is_live(rows, row), a * scale * load(weights + row))
            sums[SPREAD] += a * a
            row += LANES
        summary[SPREAD] = sqrt(lane_sum(sums[SPREAD])) / lane_max(scale)
    pool_paired(into, summary, False)


cdef inline void add_counts(
    Table batch, size ahead, const double* r, const double* roundings, const double* weights, size rows, double* into
) noexcept nogil:
    cdef vec sums[COUNTS]
    cdef vec a, b, weight, rounding
    cdef size row = 0, i
    for i in range(COUNTS):
        sums[i] = splat(0)
    while row < rows:
        prefetch_half(batch, row, ahead, 1)
        a, b, weight = load_live(r, rows, row), load_live(r + SIDE, rows, row), load_live(weights, rows, row)
        rounding = load(roundings + row) + load(roundings + SIDE + row)
        sums[PAIR_WEIGHT] += weight
        sums[WINS_A] += where(less(rounding, vabs(b) - vabs(a)), splat(1))
        sums[WINS_B] += where(less(rounding, vabs(a) - vabs(b)), splat(1))
        sums[MISS_A] += weight * a
        sums[MISS_B] += weight * b
        row += LANES
    for i in range(COUNTS):
        into[i] += lane_sum(sums[i])


def compare(block, const double[:, ::1] weights, losses, const int64_t[::1] group_ends, const int64_t[::1] cell_ends):
    cdef Table table = table_of(block), batch
    cdef uint8_t[::1] loss_memory = losses_of(losses)
    cdef Loss* parsed = <Loss*>&loss_memory[0]
    cdef double[::1] scratch = zeros_on_cache_line(8 * SIDE)
    cdef double* r = &scratch[0]
    cdef double* roundings = r + 2 * SIDE
    cdef double* values = r + 4 * SIDE
    cdef double* importance = r + 6 * SIDE
    cdef double* differences = r + 7 * SIDE
    cdef size count = len(losses), step = batch_rows(table), start = 0, first = 0, cell = 0, group, low, high, i
    counts, paired = np.zeros((group_ends.shape[0], COUNTS)), np.zeros((group_ends.shape[0], count, PAIRED))
    by_cell = np.zeros((1 + count, cell_ends.shape[0]))
    cdef double[:, ::1] tally = counts, cells = by_cell
    cdef double[:, :, ::1] out = paired
    with nogil:
        while start < table.rows:
            batch = rows_from(table, start, step)
            while group_ends[first] <= start:
                first += 1
            while cell_ends[cell] <= start:
                cell += 1
            measure_misses(batch, &weights[0, 0], step, r, roundings)
            measure_misses(batch, &weights[1, 0], 0, r + SIDE, roundings + SIDE)
            store_row_weights(batch, importance)
            add_by_run(importance, start, batch.rows, &cell_ends[cell], &cells[0, cell])
            group, low = first, 0
            while low < batch.rows:
                high = min(<size>group_ends[group] - start, batch.rows)
                add_counts(batch, step, r + low, roundings + low, importance + low, high - low, &tally[group, 0])
                group, low = group + 1, high
            for i in range(count):
                store_row_losses(parsed[i], batch, r, roundings, NULL, values)
                store_row_losses(parsed[i], batch, r + SIDE, roundings + SIDE, NULL, values + SIDE)
                group, low = first, 0
                while low < batch.rows:
                    high = min(<size>group_ends[group] - start, batch.rows)
                    if parsed[i].shape == LARGEST:
                        add_largest(values + low, high - low, &out[group, i, 0])
                    elif high > low:
                        add_paired(values + low, importance + low, high - low, differences + low, &out[group, i, 0])
                    group, low = group + 1, high
                if parsed[i].shape != LARGEST:
                    add_by_run(differences, start, batch.rows, &cell_ends[cell], &cells[1 + i, cell])
            start += step
    return counts, paired, by_cell


def pool(double[:, :, ::1] into, const double[:, :, ::1] other, losses):
    cdef uint8_t[::1] loss_memory = losses_of(losses)
    cdef size group, i
    with nogil:
        for group in range(into.shape[0]):
            for i in range(into.shape[1]):
                pool_paired(&into[group, i, 0], &other[group, i, 0], (<Loss*>&loss_memory[0])[i].shape == LARGEST)

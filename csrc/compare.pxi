# Two sets on the same rows: who is closer, and each loss's paired difference with its spread.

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
    if both > 0:
        into[SPREAD] = hypot(
            hypot(into[SPREAD], other[SPREAD]), shift * sqrt(into[SQUARED_WEIGHT] / both * other[SQUARED_WEIGHT])
        )
        into[CENTRE] += shift * (other[SQUARED_WEIGHT] / both)
        into[SQUARED_WEIGHT] = both


cdef inline void add_paired(
    int shape, Loss loss, Table batch, const double* r, const double* roundings, const double* weights, double* into
) noexcept nogil:
    """`r` and `roundings` hold A's batch, then B's."""
    cdef double differences[BATCH]
    cdef double summary[PAIRED]
    cdef vec sums[PAIRED]
    cdef vec a, b, weight, scale, largest = splat(0)
    cdef size rows = batch.rows, row = 0, i
    loss.shape = shape
    for i in range(PAIRED):
        sums[i] = splat(0)
    while row < rows:
        a = local(loss, load(r + row), load(roundings + row)).value
        b = local(loss, load(r + BATCH + row), load(roundings + BATCH + row)).value
        a, b = per_target(loss, batch, row, a), per_target(loss, batch, row, b)
        if shape == LARGEST:
            sums[TOTAL_A], sums[TOTAL_B] = vmax(sums[TOTAL_A], a), vmax(sums[TOTAL_B], b)
        else:
            weight = load(weights + row)
            store(differences + row, a - b)
            largest = vmax(largest, vabs(a - b))
            sums[TOTAL_A] += weight * a
            sums[TOTAL_B] += weight * b
            sums[TOTAL_D] += weight * (a - b)
            sums[SQUARED_WEIGHT] += weight * weight
            sums[CENTRE] += weight * (weight * (a - b))
        row += LANES
    for i in range(PAIRED):
        summary[i] = lane_max(sums[i]) if shape == LARGEST else lane_sum(sums[i])
    if summary[SQUARED_WEIGHT] > 0:
        summary[CENTRE] /= summary[SQUARED_WEIGHT]
        scale, row = splat(unit_scale(lane_max(largest))), 0
        while row < rows:
            a = (load(differences + row) - splat(summary[CENTRE])) * scale * load(weights + row)
            sums[SPREAD] += a * a
            row += LANES
        summary[SPREAD] = sqrt(lane_sum(sums[SPREAD])) / lane_max(scale)
    pool_paired(into, summary, shape == LARGEST)


def compare(block, const double[:, ::1] weights, losses):
    cdef Table table = table_of(block), batch
    cdef double r[2 * BATCH]
    cdef double roundings[2 * BATCH]
    cdef double importance[BATCH]
    cdef uint8_t[::1] memory = np.empty(len(losses) * sizeof(Loss), np.uint8)
    cdef Loss* parsed = <Loss*>&memory[0]
    counts, paired = np.zeros(4), np.zeros((len(losses), PAIRED))
    cdef double[::1] tally = counts
    cdef double[:, ::1] out = paired
    cdef size step = batch_rows(table), start = 0, row, i
    cdef vec sums[4]
    cdef vec a, b, weight, rounding
    cdef Loss settings
    for i in range(out.shape[0]):
        parsed[i] = loss_of(losses[i])
    with nogil:
        while start < table.rows:
            batch, row = rows_from(table, start, step), 0
            measure_misses(batch, &weights[0, 0], step, r, roundings)
            measure_misses(batch, &weights[1, 0], 0, r + BATCH, roundings + BATCH)
            for i in range(4):
                sums[i] = splat(0)
            while row < batch.rows:
                prefetch_half(batch, row, step, 1)
                a, b, weight = load(r + row), load(r + BATCH + row), row_weights(batch, row)
                rounding = load(roundings + row) + load(roundings + BATCH + row)
                store(importance + row, weight)
                sums[0] += where(less(rounding, vabs(b) - vabs(a)), splat(1))
                sums[1] += where(less(rounding, vabs(a) - vabs(b)), splat(1))
                sums[2] += weight * a
                sums[3] += weight * b
                row += LANES
            for i in range(4):
                tally[i] += lane_sum(sums[i])
            for i in range(out.shape[0]):
                settings = parsed[i]
                if settings.shape == SQUARE:
                    add_paired(SQUARE, settings, batch, r, roundings, importance, &out[i, 0])
                elif settings.shape == ABSOLUTE:
                    add_paired(ABSOLUTE, settings, batch, r, roundings, importance, &out[i, 0])
                else:
                    add_paired(settings.shape, settings, batch, r, roundings, importance, &out[i, 0])
            start += step
    return counts, paired


def pool(double[:, ::1] into, const double[:, ::1] other, losses):
    cdef size i
    for i in range(into.shape[0]):
        pool_paired(&into[i, 0], &other[i, 0], loss_of(losses[i]).shape == LARGEST)

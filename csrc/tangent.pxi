# A loss and its derivatives at given weights: the pass behind `slope`, `best` and `objective`.


cdef inline double column_dot(
    Table batch, size column, double origin, bint absolute, const double* factors
) noexcept nogil:
    """The sum of factor * (x - origin), or of factor * |x|, over whole strips."""
    cdef vec sums[STRIP_VECTORS]
    cdef vec x
    cdef size strip, v
    for v in range(STRIP_VECTORS):
        sums[v] = splat(0)
    for strip in range(strip_count(batch.rows)):
        for v in range(STRIP_VECTORS):
            x = load(batch.data + strip * batch.pitch + column * STRIP + v * LANES)
            x = vabs(x) if absolute else x - splat(origin)
            sums[v] = vfma(x, load(factors + strip * STRIP + v * LANES), sums[v])
    for v in range(1, STRIP_VECTORS):
        sums[0] += sums[v]
    return lane_sum(sums[0])


cdef void add_tangent(
    Table batch, Loss loss, const double* weights, bint at_kinks, size ahead, double* out
) noexcept nogil:
    """Add to `out`: the loss; a subgradient; and half the gap between the right and left derivatives."""
    cdef double slopes[BATCH]
    cdef double gaps[BATCH]
    cdef size row = 0, j, features = batch.features
    cdef vec zero = splat(0), total = zero, slope_sum = zero, gap_sum = zero, r, weight, off, slope, gap
    cdef vec above = piece(loss, splat(DBL_MIN), zero).slope, below = piece(loss, splat(-DBL_MIN), zero).slope
    cdef Piece p
    if at_kinks:
        measure_misses(batch, weights, ahead, slopes, gaps)
    else:
        plain_misses(batch, weights, ahead, slopes)
    while row < STRIP * strip_count(batch.rows):
        prefetch_half(batch, row, ahead, 1)
        r, weight = load(slopes + row), row_weights(batch, row)
        p = piece(loss, r, zero)
        slope = p.slope * weight
        if at_kinks:
            off = less(load(gaps + row), vabs(r))
            slope = choose(off, slope, splat(0.5) * (above + below) * weight)
            gap = unless(off, splat(0.5) * (above - below) * weight)
            store(gaps + row, gap)
            gap_sum += gap
        store(slopes + row, slope)
        total += p.value * weight
        slope_sum += slope
        row += LANES
    out[0] += lane_sum(total)
    for j in range(features):
        out[1 + j] += column_dot(batch, j, 0, False, slopes)
    out[1 + features] += lane_sum(slope_sum)
    if lane_sum(gap_sum) > 0:
        for j in range(features):
            out[2 + features + j] += column_dot(batch, j, 0, True, gaps)
        out[2 + 2 * features] += lane_sum(gap_sum)


def tangent(block, const double[:, ::1] weights, loss, bint at_kinks):
    cdef Table table = table_of(block)
    cdef Loss settings = loss_of(loss)
    cdef size step = batch_rows(table), start = 0, k
    result = np.zeros((weights.shape[0], 1 + 2 * weights.shape[1]))
    cdef double[:, ::1] out = result
    with nogil:
        while start < table.rows:
            for k in range(weights.shape[0]):
                add_tangent(
                    rows_from(table, start, step), settings, &weights[k, 0], at_kinks, step * (k == 0), &out[k, 0]
                )
            start += step
    return result


def raise_floors(sets, const double[:, ::1] planes, double[::1] floors):
    cdef Table table = table_of(sets), batch
    cdef double heights[BATCH]
    cdef size step = batch_rows(table), start = 0, k, i
    cdef double* floor
    with nogil:
        while start < table.rows:
            batch, floor = rows_from(table, start, step), &floors[start]
            for k in range(planes.shape[0]):
                project_rows(batch, &planes[k, 0], 1, planes.shape[1] - 1, heights, STRIP)
                for i in range(batch.rows):
                    floor[i] = max(floor[i], heights[i])
            start += step

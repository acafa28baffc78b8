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


cdef inline vec middle_slope(Loss loss, vec r, vec rounding, vec* gap) noexcept nogil:
    """The slope or, on a kink, the middle of its two slopes; `gap` gets half their difference."""
    cdef vec slope = splat(0), t, off
    cdef const Term* term
    cdef size k
    if loss.shape == TWO_SLOPES:
        off = less(rounding, vabs(r))
        gap[0] = unless(off, splat(0.5 * (loss.early + loss.late)))
        return choose(off, local(loss, r, rounding).slope, splat(0.5 * (loss.early - loss.late)))
    gap[0] = splat(0)
    for k in range(loss.count):
        term = loss.terms + k
        t = r - splat(term.knot)
        if term.kind == KINK:
            off = less(rounding, vabs(t))
            slope += choose(off, term_slope(term, t), splat(0.5 * (term.high + term.low)))
            gap[0] += unless(off, splat(0.5 * (term.high - term.low)))
        else:
            slope += term_slope(term, t)
    return slope


cdef inline void add_tangent_as(
    int shape, bint at_kinks, bint is_narrow, Table batch, Loss loss, const double* weights, size ahead, double* out,
    double* by_level
) noexcept nogil:
    """A narrow table's gradient stays in registers. Any other's is made from the stored slopes, by column."""
    cdef double slopes[BATCH]
    cdef double gaps[BATCH]
    cdef vec r[LONE_VECTORS]
    cdef vec rounding[LONE_VECTORS]
    cdef vec gradient[NARROW]
    cdef size row = 0, j, features = batch.features, levels = batch.codes.levels
    cdef vec zero = splat(0), total = zero, slope_sum = zero, gap_sum = zero, weight, gap
    cdef Local at
    cdef int v
    loss.shape = shape
    for j in range(NARROW):
        gradient[j] = zero
    while row < STRIP * strip_count(batch.rows):
        if batch.codes.categories:
            prefetch_half(batch, row, ahead, 0)
            prefetch_half(batch, row, ahead, 1)
        miss_tile(rows_from(batch, row, STRIP), weights, 1, LONE_VECTORS, at_kinks, r, rounding)
        for v in range(LONE_VECTORS):
            if row + LANES > batch.rows:  # the padding's loss could overflow
                r[v] = where(is_live(batch.rows, row), r[v])
            at, weight = local(loss, r[v], zero), row_weights(batch, row)
            if at_kinks:
                at.slope = middle_slope(loss, r[v], rounding[v], &gap)
                store(gaps + row, gap * weight)
                gap_sum += gap * weight
            total += at.value * weight
            slope_sum += at.slope * weight
            for j in range(features if is_narrow else 0):
                gradient[j] = vfma(at.slope * weight, load(row_at(batch, row) + j * STRIP), gradient[j])
            if not is_narrow:
                store(slopes + row, at.slope * weight)
            row += LANES
    out[0] += lane_sum(total)
    out += 1 + levels
    add_by_level(batch, slopes, False, True, by_level, 4)
    for j in range(features):
        out[j] += lane_sum(gradient[j]) if is_narrow else column_dot(batch, j, 0, False, slopes)
    out[features] += lane_sum(slope_sum)
    if at_kinks and lane_sum(gap_sum) > 0:
        out += width_of(batch)
        add_by_level(batch, gaps, True, True, by_level + 2, 4)
        for j in range(features):
            out[j] += column_dot(batch, j, 0, True, gaps)
        out[features] += lane_sum(gap_sum)


cdef inline void add_tangent_by_width(
    int shape, bint at_kinks, Table batch, Loss loss, const double* weights, size ahead, double* out
) noexcept nogil:
    batch = without_codes(batch)
    if batch.features == 1:
        add_tangent_as(shape, at_kinks, True, with_features(batch, 1), loss, weights, ahead, out, NULL)
    elif batch.features == 2:
        add_tangent_as(shape, at_kinks, True, with_features(batch, 2), loss, weights, ahead, out, NULL)
    elif batch.features == 3:
        add_tangent_as(shape, at_kinks, True, with_features(batch, 3), loss, weights, ahead, out, NULL)
    elif batch.features == 4:
        add_tangent_as(shape, at_kinks, True, with_features(batch, 4), loss, weights, ahead, out, NULL)
    else:
        add_tangent_as(shape, at_kinks, False, batch, loss, weights, ahead, out, NULL)


cdef void add_tangent(
    Table batch, Loss loss, const double* weights, bint at_kinks, size ahead, double* out, double* by_level
) noexcept nogil:
    """Add to `out`: the loss; a subgradient; and half the gap between the right and left derivatives.

    The levels' go to `by_level` instead, four to a level, since their sums are long enough to need a carry.
    """
    cdef bint has_two_slopes = loss.shape == ABSOLUTE or loss.shape == TWO_SLOPES
    if batch.codes.categories and at_kinks:
        add_tangent_as(loss.shape, True, False, batch, loss, weights, ahead, out, by_level)
    elif batch.codes.categories:
        add_tangent_as(loss.shape, False, False, batch, loss, weights, ahead, out, by_level)
    elif has_two_slopes and at_kinks:
        add_tangent_by_width(TWO_SLOPES, True, batch, loss, weights, ahead, out)
    elif has_two_slopes:
        add_tangent_by_width(TWO_SLOPES, False, batch, loss, weights, ahead, out)
    elif at_kinks:
        add_tangent_as(loss.shape, True, False, without_codes(batch), loss, weights, ahead, out, NULL)
    else:
        add_tangent_by_width(loss.shape, False, batch, loss, weights, ahead, out)


def tangent(block, const double[:, ::1] weights, loss, bint at_kinks):
    cdef Table table = table_of(block)
    cdef Loss settings = loss_of(loss)
    cdef size step = batch_rows(table), start = 0, k, j
    result = np.zeros((weights.shape[0], 1 + 2 * weights.shape[1]))
    cdef double[:, ::1] out = result, by_level = result
    if table.codes.levels:
        by_level = np.zeros((weights.shape[0], 4 * table.codes.levels))
    with nogil:
        while start < table.rows:
            for k in range(weights.shape[0]):
                add_tangent(
                    rows_from(table, start, step), settings, &weights[k, 0], at_kinks, step * (k == 0), &out[k, 0],
                    &by_level[k, 0]
                )
            start += step
        for k in range(weights.shape[0]):
            for j in range(table.codes.levels):
                out[k, 1 + j], out[k, 1 + weights.shape[1] + j] = by_level[k, 4 * j], by_level[k, 4 * j + 2]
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
                project_rows(batch, &planes[k, 0], 1, planes.shape[1], heights, STRIP)
                for i in range(batch.rows):
                    floor[i] = max(floor[i], heights[i])
            start += step


cdef inline double weight_dot(Table batch, size weight, bint absolute, const double* factors) noexcept nogil:
    """Like `column_dot`, for a feature or, just past those, the intercept."""
    cdef vec even = splat(0), odd = splat(0)
    cdef size row = 0
    if weight < batch.features:
        return column_dot(batch, weight, 0, absolute, factors)
    while row < STRIP * strip_count(batch.rows):
        even, odd = even + load(factors + row), odd + load(factors + row + LANES)
        row += 2 * LANES
    return lane_sum(even + odd)


def column_sums(block, const double[::1] factors, bint absolute):
    cdef Table table = table_of(block), batch
    cdef size step = batch_rows(table), levels = table.codes.levels, start = 0, j
    result = np.zeros((width_of(table), 2))
    cdef double[:, ::1] sums = result
    with nogil:
        while start < table.rows:
            batch = rows_from(table, start, step)
            add_by_level(batch, &factors[start], absolute, True, &sums[0, 0], 2)
            for j in range(table.features + 1):
                if absolute:
                    add_compensated(&sums[levels + j, 0], weight_dot(batch, j, True, &factors[start]))
                else:
                    add_compensated(&sums[levels + j, 0], weight_dot(batch, j, False, &factors[start]))
            start += step
    return result[:, 0].copy()

# Folding. Over a box of weight sets, most rows stay on one segment of the loss. Their total is then one
# polynomial in the weights, and only the other rows need to be looked at again.

# Features are measured from `origin`, so the last weight is the prediction there. With the origin amid
# the rows, a box moves each prediction far less.
cdef struct Box:
    const double* origin  # one entry a feature
    const double* centre  # one entry a weight
    const double* half    # half-widths


cdef inline size moment_count(size weights, Loss loss) noexcept nogil:
    """The polynomial about the box's centre: its value, gradient and, if curved, lower Hessian."""
    return 1 + weights + (weights * weights if loss.bends else 0)


cdef inline void store_reach(Table batch, Box box, size ahead, double* misses, double* reaches) noexcept nogil:
    """Each row's miss at the centre, and how far the box can move it."""
    cdef vec r[LONE_VECTORS]
    cdef vec reach[LONE_VECTORS]
    cdef vec x
    cdef const double* strip
    cdef size row = 0, j, features = batch.features
    cdef int v
    while row < STRIP * strip_count(batch.rows):
        prefetch_half(batch, row, ahead, 0)
        strip = row_at(batch, row)
        for v in range(LONE_VECTORS):
            r[v] = splat(box.centre[features]) - load(strip + features * STRIP + v * LANES)
            reach[v] = splat(box.half[features])
        for j in range(features):
            for v in range(LONE_VECTORS):
                x = load(strip + j * STRIP + v * LANES) - splat(box.origin[j])
                r[v] = vfma(splat(box.centre[j]), x, r[v])
                reach[v] = vfma(splat(box.half[j]), vabs(x), reach[v])
        for v in range(LONE_VECTORS):
            store(misses + row + v * LANES, r[v])
            store(reaches + row + v * LANES, reach[v])
        row += LONE_VECTORS * LANES


cdef void add_hessian(Table batch, const double* origin, const double* curvatures, double* out) noexcept nogil:
    cdef double scaled[BATCH]
    cdef size features = batch.features, row, i, j
    cdef vec total, value
    for i in range(features + 1):
        total, row = splat(0), 0
        while row < STRIP * strip_count(batch.rows):
            value = load(curvatures + row)
            if i < features:
                value *= load(row_at(batch, row) + i * STRIP) - splat(origin[i])
                store(scaled + row, value)
            total += value
            row += LANES
        out[features * (features + 1) + i] += lane_sum(total)
        for j in range(i + 1 if i < features else 0):
            out[i * (features + 1) + j] += column_dot(batch, j, origin[j], False, scaled)


cdef inline size fold_as(
    int shape, Table table, Loss loss, Box box, double* moments, int64_t* kept
) noexcept nogil:
    cdef double misses[BATCH]
    cdef double reaches[BATCH]
    cdef double slopes[BATCH]
    cdef double curvatures[BATCH]
    cdef size step = batch_rows(table), start = 0, count = 0, row, j
    cdef uint64_t bits = 0
    cdef vec zero = splat(0), floor = zero, total, slope_sum, reach, weight, folds
    cdef Table batch
    cdef bint curved = loss.bends > 0 and shape != ABSOLUTE and shape != TWO_SLOPES
    cdef Local at
    loss.shape = shape
    while start < table.rows:
        batch = rows_from(table, start, step)
        store_reach(batch, box, step, misses, reaches)
        total, slope_sum, row = zero, zero, 0
        while row < STRIP * strip_count(batch.rows):
            prefetch_half(batch, row, step, 1)
            at, reach = local(loss, load(misses + row), zero), load(reaches + row)
            if shape == LARGEST:  # a row that stays below another all over the box can never be the largest
                floor = vmax(floor, where(is_live(batch.rows, row), at.value - reach))
                folds = less(at.value + reach, floor)
            else:
                folds = less(reach, at.room)
                weight = where(folds, row_weights(batch, row))
                total += at.value * weight
                slope_sum += at.slope * weight
                store(slopes + row, at.slope * weight)
                if curved:
                    store(curvatures + row, at.curvature * weight)
            bits |= (mask_bits(folds) ^ ((1 << LANES) - 1)) << (row & 63)
            row += LANES
            if row & 63 == 0:
                count = append_set_bits(bits, start + row - 64, kept, count)
                bits = 0
        count = append_set_bits(bits, start + (row & ~63), kept, count)
        bits = 0
        start += step
        if shape == LARGEST:
            floor = splat(lane_max(floor))
            continue
        moments[0] += lane_sum(total)
        if loss.kinks or loss.bends:
            for j in range(table.features):
                moments[1 + j] += column_dot(batch, j, box.origin[j], False, slopes)
            moments[1 + table.features] += lane_sum(slope_sum)
        if curved:
            add_hessian(batch, box.origin, curvatures, moments + 2 + table.features)
    while count and kept[count - 1] >= table.rows:
        count -= 1
    return count


cdef size fold_rows(Table table, Loss loss, Box box, double* moments, int64_t* kept) noexcept nogil:
    """Add the rows that fold to `moments`, list the others in `kept` (room for whole strips), and count them."""
    if loss.shape == ABSOLUTE:
        return fold_as(ABSOLUTE, table, loss, box, moments, kept)
    if loss.shape == TWO_SLOPES:
        return fold_as(TWO_SLOPES, table, loss, box, moments, kept)
    if loss.shape == GENERAL:
        return fold_as(GENERAL, table, loss, box, moments, kept)
    return fold_as(loss.shape, table, loss, box, moments, kept)


def fold(block, loss, const double[::1] centre, const double[::1] half):
    cdef Table table = table_of(block)
    cdef Loss settings = loss_of(loss)
    moments = np.zeros(moment_count(table.features + 1, settings))
    rows = np.empty(STRIP * strip_count(table.rows), np.int64)
    cdef double[::1] sums = moments, origin = np.zeros(table.features + 1)
    cdef int64_t[::1] kept = rows
    cdef Box box = Box(&origin[0], &centre[0], &half[0])
    cdef size count
    with nogil:
        count = fold_rows(table, settings, box, &sums[0], &kept[0])
    return moments, rows[:count]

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


cdef inline void reach_tile(const double* rows, size features, Box box, vec* r, vec* reach) noexcept nogil:
    """For two vectors of rows, the misses at the centre, and how far the box can move them."""
    cdef vec x
    cdef size j
    cdef int v
    for v in range(2):
        r[v] = splat(box.centre[features]) - load(rows + features * STRIP + v * LANES)
        reach[v] = splat(box.half[features])
    for j in range(features):
        for v in range(2):
            x = load(rows + j * STRIP + v * LANES) - splat(box.origin[j])
            r[v] = vfma(splat(box.centre[j]), x, r[v])
            reach[v] = vfma(splat(box.half[j]), vabs(x), reach[v])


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
    int shape, size features, bint weighted, Table table, Loss loss, Box box, double* moments, double* kept
) noexcept nogil:
    cdef double slopes[BATCH]
    cdef double curvatures[BATCH]
    cdef uint8_t stays[BATCH]
    cdef vec r[2]
    cdef vec reach[2]
    cdef size step = batch_rows(table), start = 0, count = 0, row, j
    cdef vec zero = splat(0), floor = zero, total, slope_sum, weight, folds
    cdef Table batch
    cdef bint curved = loss.bends > 0 and shape != ABSOLUTE and shape != TWO_SLOPES
    cdef Local at
    cdef int v
    loss.shape, table.weighted, table.features = shape, weighted, features
    table.pitch = (features + 1 + weighted) * STRIP
    table = without_codes(table)
    while start < table.rows:
        batch = rows_from(table, start, step)
        total, slope_sum, row = zero, zero, 0
        while row < STRIP * strip_count(batch.rows):
            prefetch_half(batch, row, step, 0)
            reach_tile(row_at(batch, row), features, box, r, reach)
            for v in range(2):
                at, weight = local(loss, r[v], zero), row_weights(batch, row)
                if shape == LARGEST:  # a row that stays below another all over the box can never be the largest
                    floor = vmax(floor, where(is_live(batch.rows, row), at.value - reach[v]))
                    folds = less(at.value + reach[v], floor)
                else:
                    folds = less(reach[v], at.room)
                    weight = where(folds, weight)
                    total = vfma(at.value, weight, total)
                    slope_sum += at.slope * weight
                    store(slopes + row, at.slope * weight)
                    if curved:
                        store(curvatures + row, at.curvature * weight)
                stays[<size_t>row // LANES] = mask_bits(folds) ^ ((1 << LANES) - 1)
                row += LANES
        count = append_rows(batch, stays, 2 * LANES * count < start, step, kept, count)
        start += step
        if shape == LARGEST:
            floor = splat(lane_max(floor))
            continue
        moments[0] += lane_sum(total)
        if loss.kinks or loss.bends:
            for j in range(features):
                moments[1 + j] += column_dot(batch, j, box.origin[j], False, slopes)
            moments[1 + features] += lane_sum(slope_sum)
        if curved:
            add_hessian(batch, box.origin, curvatures, moments + 2 + features)
    return count


cdef inline size fold_by_width(
    int shape, Table table, Loss loss, Box box, double* moments, double* kept
) noexcept nogil:
    if not table.weighted:
        if table.features == 1:
            return fold_as(shape, 1, False, table, loss, box, moments, kept)
        if table.features == 2:
            return fold_as(shape, 2, False, table, loss, box, moments, kept)
        if table.features == 3:
            return fold_as(shape, 3, False, table, loss, box, moments, kept)
        if table.features == 4:
            return fold_as(shape, 4, False, table, loss, box, moments, kept)
    return fold_as(shape, table.features, table.weighted, table, loss, box, moments, kept)


cdef Table fold_rows(Table table, Loss loss, Box box, double* moments, double* kept) noexcept nogil:
    """Add the rows that fold to `moments`, and copy the others to `kept`, which has a strip to spare."""
    cdef size count
    if loss.shape == ABSOLUTE:
        count = fold_by_width(ABSOLUTE, table, loss, box, moments, kept)
    elif loss.shape == TWO_SLOPES:
        count = fold_by_width(TWO_SLOPES, table, loss, box, moments, kept)
    elif loss.shape == GENERAL:
        count = fold_as(GENERAL, table.features, table.weighted, table, loss, box, moments, kept)
    else:
        count = fold_as(loss.shape, table.features, table.weighted, table, loss, box, moments, kept)
    return padded_at(table, kept, count)


def fold(block, loss, const double[::1] centre, const double[::1] half, double[:, :, ::1] out):
    cdef Table table = table_of(block)
    cdef Loss settings = loss_of(loss)
    moments = np.zeros(moment_count(table.features + 1, settings))
    cdef double[::1] sums = moments, origin = np.zeros(table.features + 1)
    with nogil:
        table = fold_rows(table, settings, Box(&origin[0], &centre[0], &half[0]), &sums[0], &out[0, 0, 0])
    return moments, table.rows

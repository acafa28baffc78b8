# Copying the user's columns into strips, and measuring what was copied.


cdef struct Column:
    const double* first
    size down  # doubles from one row to the next
    size lead  # where its share of the rows ahead begins, when several columns lie interleaved


cdef void copy_rows(Column column, size start, size stop, double* to, size pitch, size first_row) noexcept nogil:
    cdef size row = start, ahead = (start + 256) * column.down + column.lead, i
    cdef double* place
    while row < stop:
        place = to + offset_of(pitch, first_row + row)
        if row + STRIP > stop or (first_row + row) % STRIP:
            place[0] = column.first[row * column.down]
            row += 1
            continue
        prefetch(column.first, ahead + row - start)
        prefetch(column.first, ahead + row - start + 8)
        if column.down == 1:
            memcpy(place, column.first + row, STRIP * sizeof(double))
        else:
            for i in range(STRIP):
                place[i] = column.first[(row + i) * column.down]
        row += STRIP


def pack(list sources, double[:, :, ::1] strips, size first_row):
    cdef int64_t[::1] memory = np.empty(3 * strips.shape[1], np.int64)
    cdef Column* columns = <Column*>&memory[0]
    cdef const double[:, :] source
    cdef size count = 0, rows = 0, start = 0, stop, down, j
    for source in sources:
        rows, down = source.shape[0], source.strides[0] // 8
        for j in range(source.shape[1]):
            columns[count] = Column(&source[0, j], down, 0 if down == 1 else 8 * STRIP * j)
            count += 1
    with nogil:
        while start < rows:
            # A few strips at a time keep both a row-major and a column-major source in the cache.
            stop = min(rows, start + 8 * STRIP - (first_row + start) % STRIP)
            for j in range(count):
                copy_rows(columns[j], start, stop, &strips[0, j, 0], strips.shape[1] * STRIP, first_row)
            start = stop


cdef void raise_bounds(Table batch, double* bounds) noexcept nogil:
    """Raise each column's bound to its largest magnitude, or to infinity if a value is not finite."""
    cdef size strip, j, v
    cdef vec most, poison, value, strip_most, strip_poison
    for j in range(batch.pitch // STRIP):
        most = poison = splat(0)
        for strip in range(strip_count(batch.rows)):
            strip_most = strip_poison = splat(0)
            for v in range(STRIP_VECTORS):
                value = vabs(load(batch.data + strip * batch.pitch + j * STRIP + v * LANES))
                strip_most = vmax(strip_most, value)
                strip_poison = either(strip_poison, value - value)  # NaN unless finite
            most, poison = vmax(most, strip_most), either(poison, strip_poison)
        bounds[j] = INFINITY if lane_sum(poison) != 0 else max(bounds[j], lane_max(most))


def measure(block):
    cdef Table table = table_of(block)
    cdef size step = batch_rows(table), start = 0
    result = np.zeros(table.pitch // STRIP)
    cdef double[::1] bounds = result
    with nogil:
        while start < table.rows:
            raise_bounds(rows_from(table, start, step), &bounds[0])
            start += step
    return result


cdef double largest_miss(const double* weights, size count, size features, const double* bounds) noexcept nogil:
    cdef size k, j
    cdef double bound, largest = 0
    for k in range(count):
        bound = fabs(weights[k * (features + 1) + features]) + bounds[features]
        for j in range(features):
            bound += fabs(weights[k * (features + 1) + j]) * bounds[j]
        if not bound <= DBL_MAX:
            return INFINITY
        largest = max(largest, bound)
    return largest


def miss_bound(const double[:, ::1] weights, const double[::1] bounds):
    return largest_miss(&weights[0, 0], weights.shape[0], weights.shape[1] - 1, &bounds[0])


def weigh_by_target(block, double[:, :, ::1] out):
    cdef Table table = table_of(block)
    cdef size width = (table.features + 1) * STRIP, row = 0
    cdef vec zero = splat(0), heaviest = zero, total = zero, weight, target
    cdef double* strip
    with nogil:
        while row < STRIP * strip_count(table.rows):
            strip = &out[row // STRIP, 0, 0]
            if row % STRIP == 0:
                memcpy(strip, row_at(table, row), width * sizeof(double))
            target = vabs(load(row_at(table, row) + table.features * STRIP))
            weight = choose(less(zero, target), row_weights(table, row) / target, splat(INFINITY))
            weight = where(is_live(table.rows, row), weight)
            heaviest, total = vmax(heaviest, weight), total + weight
            store(strip + width + row % STRIP, where(less(weight, splat(INFINITY)), weight))
            row += LANES
    return lane_max(heaviest), lane_sum(total)

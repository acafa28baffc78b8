# Copying the user's columns into strips, and measuring what was copied.


def pack(const double[:, :] source, double[:, :, ::1] strips, size first_row, size first_column):
    cdef size rows = source.shape[0], pitch = strips.shape[1] * STRIP
    cdef size down = source.strides[0] // 8, across = source.strides[1] // 8
    cdef size start = 0, stop, row, i, j
    cdef const double* column
    cdef double* to
    with nogil:
        while start < rows:
            # A few strips at a time keep both a row-major and a column-major source in the cache.
            stop = min(rows, start + 8 * STRIP - (first_row + start) % STRIP)
            for j in range(source.shape[1]):
                column = &source[0, 0] + j * across
                row = start
                while row < stop:
                    to = &strips[0, first_column + j, 0] + offset_of(pitch, first_row + row)
                    if row + STRIP <= stop and (first_row + row) % STRIP == 0:
                        if down == 1:
                            memcpy(to, column + row, STRIP * sizeof(double))
                        else:
                            for i in range(STRIP):
                                to[i] = column[(row + i) * down]
                        row += STRIP
                    else:
                        to[0] = column[row * down]
                        row += 1
            start = stop


def measure(block):
    cdef Table table = table_of(block), batch
    cdef size columns = table.pitch // STRIP, step = batch_rows(table), start = 0, strip, j, v
    bounds = np.zeros(columns)
    cdef double[::1] largest = bounds
    cdef vec most, poison, value, strip_most, strip_poison
    with nogil:
        while start < table.rows:
            batch = rows_from(table, start, step)
            for j in range(columns):
                most = poison = splat(0)
                for strip in range(strip_count(batch.rows)):
                    strip_most = strip_poison = splat(0)
                    for v in range(STRIP_VECTORS):
                        value = vabs(load(batch.data + strip * table.pitch + j * STRIP + v * LANES))
                        strip_most = vmax(strip_most, value)
                        strip_poison = either(strip_poison, value - value)  # NaN unless finite
                    most, poison = vmax(most, strip_most), either(poison, strip_poison)
                largest[j] = INFINITY if lane_sum(poison) != 0 else max(largest[j], lane_max(most))
            start += step
    return bounds


def miss_bound(const double[:, ::1] weights, const double[::1] bounds):
    cdef size features = weights.shape[1] - 1, k, j
    cdef double bound, largest = 0
    for k in range(weights.shape[0]):
        bound = fabs(weights[k, features]) + bounds[features]
        for j in range(features):
            bound += fabs(weights[k, j]) * bounds[j]
        if not bound <= DBL_MAX:
            return INFINITY
        largest = max(largest, bound)
    return largest

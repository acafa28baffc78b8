# The normal equations: X' diag(q) X, and Cholesky's method. Only lower triangles are read and written.


cdef inline size gram_rows(size columns) noexcept nogil:
    """How many rows to take at once: few enough for the second-level cache, enough to pay for adding up lanes."""
    return STRIP * max(8, min(BATCH // STRIP, 4096 // columns))


cdef void add_gram(Table batch, const double* factors, double* out) noexcept nogil:
    cdef vec sums[GRAM_TILE * GRAM_TILE]
    cdef vec scaled[GRAM_TILE]
    cdef size down[GRAM_TILE]
    cdef size across[GRAM_TILE]
    cdef size count = batch.features, i = 0, j, strip, v
    cdef int a, b
    cdef const double* x
    cdef vec value
    while i < count:
        j = 0
        while j <= i:
            for a in range(GRAM_TILE):  # a tile over the edge repeats the last column
                down[a], across[a] = min(i + a, count - 1) * STRIP, min(j + a, count - 1) * STRIP
                for b in range(GRAM_TILE):
                    sums[a * GRAM_TILE + b] = splat(0)
            for strip in range(strip_count(batch.rows)):
                for v in range(STRIP_VECTORS):
                    x, value = batch.data + strip * batch.pitch + v * LANES, load(factors + strip * STRIP + v * LANES)
                    for a in range(GRAM_TILE):
                        scaled[a] = value * load(x + down[a])
                    for b in range(GRAM_TILE):
                        value = load(x + across[b])
                        for a in range(GRAM_TILE):
                            sums[a * GRAM_TILE + b] = vfma(scaled[a], value, sums[a * GRAM_TILE + b])
            for a in range(GRAM_TILE):
                for b in range(GRAM_TILE):
                    if j + b <= i + a < count:
                        out[(i + a) * count + j + b] += lane_sum(sums[a * GRAM_TILE + b])
            j += GRAM_TILE
        i += GRAM_TILE


def gram(block, const double[::1] factors):
    cdef Table table = table_of(block)
    cdef size step = gram_rows(table.features), start = 0
    result = np.zeros((table.features, table.features))
    cdef double[:, ::1] out = result
    with nogil:
        while start < table.rows:
            add_gram(rows_from(table, start, step), &factors[start], &out[0, 0])
            start += step
    return result


cdef inline double dot(const double* a, const double* b, size count) noexcept nogil:
    cdef vec even = splat(0), odd = splat(0)
    cdef double rest = 0
    cdef size i = 0
    while i + 2 * LANES <= count:
        even, odd = vfma(load(a + i), load(b + i), even), vfma(load(a + i + LANES), load(b + i + LANES), odd)
        i += 2 * LANES
    if i:
        rest = lane_sum(even + odd)
    while i < count:
        rest += a[i] * b[i]
        i += 1
    return rest


cdef double factorise(double* matrix, size count, double floor) noexcept nogil:
    """In place, with the reciprocals of the pivots on the diagonal. Returns the least pivot over its diagonal entry.

    A column for which that is below `floor` depends on the earlier ones, as far as rounding can tell.
    Its unknown then stays at zero (Wright, 1999).
    """
    cdef size top = 0, i, j
    cdef double pivot, least = 1
    cdef double* row
    while top < count:  # a few rows at a time share their reading of the rows above
        for j in range(min(top + 16, count)):
            for i in range(max(top, j), min(top + 16, count)):
                row = matrix + i * count
                pivot = row[j] - dot(row, matrix + j * count, j)
                if i > j:
                    row[j] = pivot * matrix[j * count + j]
                elif row[j] > DBL_MIN:
                    least = min(least, pivot / row[j])
                    row[j] = 1 / sqrt(pivot) if pivot > floor * row[j] else 0
                else:
                    row[j] = least = 0
        top += 16
    return least


cdef void substitute(const double* factor, size count, double* x) noexcept nogil:
    cdef size i, j
    cdef double value
    for i in range(count):
        x[i] = (x[i] - dot(factor + i * count, x, i)) * factor[i * count + i]
    for i in range(count - 1, -1, -1):
        x[i] = value = x[i] * factor[i * count + i]
        for j in range(i):
            x[j] -= factor[i * count + j] * value


def cholesky(double[:, ::1] matrix, double floor):
    cdef double least
    with nogil:
        least = factorise(&matrix[0, 0], matrix.shape[0], floor)
    return least


def cholesky_solve(const double[:, ::1] factor, double[::1] x):
    substitute(&factor[0, 0], factor.shape[0], &x[0])

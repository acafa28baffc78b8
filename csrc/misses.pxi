# Predictions and misses. One set of weights is `features + 1` doubles, the intercept last.

cdef enum:
    MOST_IN_TILE = 16  # vectors


cpdef inline double rounding_rate(size weights) noexcept nogil:
    """A miss is known only to this times the summed sizes of its terms, the target among them."""
    return weights * DBL_EPSILON


cdef inline void predict_tile(
    const double* x, size features, const double* weights, int sets, int vectors, bint measured,
    vec* out, vec* sizes
) noexcept nogil:
    """Predict for `vectors` vectors of rows under each of `sets` sets, into `out[set, vector]`.

    If `measured`, also add up the sizes of each prediction's terms.
    """
    cdef size j
    cdef int i, k, v
    cdef vec weight, value
    for i in range(sets * vectors):
        out[i] = splat(weights[i // vectors * (features + 1) + features])
        if measured:
            sizes[i] = vabs(out[i])
    for j in range(features):
        for k in range(sets):
            weight = splat(weights[k * (features + 1) + j])
            for v in range(vectors):
                i, value = k * vectors + v, load(x + j * STRIP + v * LANES)
                out[i] = vfma(weight, value, out[i])
                if measured:
                    sizes[i] = vfma(vabs(weight), vabs(value), sizes[i])


cdef inline void miss_tile(
    const double* x, size features, const double* weights, int sets, int vectors, bint measured,
    vec* r, vec* rounding
) noexcept nogil:
    """Misses and, if `measured`, the rounding to which each is known (else zero)."""
    cdef int k, v, i
    cdef vec target
    predict_tile(x, features, weights, sets, vectors, measured, r, rounding)
    for v in range(vectors):
        target = load(x + features * STRIP + v * LANES)
        for k in range(sets):
            i = k * vectors + v
            r[i] -= target
            if measured:
                rounding[i] = (rounding[i] + vabs(target)) * splat(rounding_rate(features + 1))
            else:
                rounding[i] = splat(0)


cdef inline void store_misses(
    Table table, const double* weights, bint measured, size ahead, double* misses, double* roundings
) noexcept nogil:
    """One set's misses for whole strips, zero in the padding. Prefetches `ahead` rows on, if not 0."""
    cdef vec r[LONE_VECTORS]
    cdef vec rounding[LONE_VECTORS]
    cdef size row = 0, padded = STRIP * strip_count(table.rows)
    cdef int v
    while row < padded:
        prefetch_half(table, row, ahead, 0)
        miss_tile(row_at(table, row), table.features, weights, 1, LONE_VECTORS, measured, r, rounding)
        for v in range(LONE_VECTORS):
            store(misses + row + v * LANES, r[v])
            if measured:
                store(roundings + row + v * LANES, rounding[v])
        row += LONE_VECTORS * LANES
    for row in range(table.rows, padded):
        misses[row] = 0


cdef void measure_misses(
    Table table, const double* weights, size ahead, double* misses, double* roundings
) noexcept nogil:
    store_misses(table, weights, True, ahead, misses, roundings)


cdef void plain_misses(Table table, const double* weights, size ahead, double* misses) noexcept nogil:
    store_misses(table, weights, False, ahead, misses, NULL)


def misses(block, const double[::1] weights):
    cdef Table table = table_of(block)
    result = np.empty((2, STRIP * strip_count(table.rows)))
    cdef double[:, ::1] out = result
    with nogil:
        measure_misses(table, &weights[0], 0, &out[0, 0], &out[1, 0])
    return result[0, :table.rows], result[1, :table.rows]


cdef inline void project_tile(
    const double* x, size inputs, const double* matrix, int sets, int vectors, double* to
) noexcept nogil:
    cdef vec values[MOST_IN_TILE]
    cdef int part, k, v
    for part in range(STRIP_VECTORS // vectors):
        predict_tile(x + part * vectors * LANES, inputs, matrix, sets, vectors, False, values, NULL)
        for k in range(sets):
            for v in range(vectors):
                store(to + k * STRIP + (part * vectors + v) * LANES, values[k * vectors + v])


cdef void project_rows(
    Table table, const double* matrix, size outputs, size inputs, double* to, size pitch
) noexcept nogil:
    cdef size strip, k
    cdef const double* x
    cdef double* out
    for strip in range(strip_count(table.rows)):
        x, out, k = table.data + strip * table.pitch, to + strip * pitch, 0
        if table.rows > BATCH and outputs > 1:
            for k in range(table.pitch // 8):
                prefetch(x, 1024 + table.pitch + 8 * k)
            k = 0
        while k + WIDE_SETS <= outputs:
            project_tile(x, inputs, matrix + k * (inputs + 1), WIDE_SETS, TILE_VECTORS, out + k * STRIP)
            k += WIDE_SETS
        if k + WIDE_SETS // 2 <= outputs:
            project_tile(x, inputs, matrix + k * (inputs + 1), WIDE_SETS // 2, TILE_VECTORS, out + k * STRIP)
            k += WIDE_SETS // 2
        while k < outputs:
            project_tile(x, inputs, matrix + k * (inputs + 1), 1, LONE_VECTORS, out + k * STRIP)
            k += 1
        if table.weighted and pitch > outputs * STRIP:
            memcpy(out + pitch - STRIP, x + table.pitch - STRIP, STRIP * sizeof(double))


def project(block, const double[:, ::1] matrix, double[:, :, ::1] out):
    cdef Table table = table_of(block)
    with nogil:
        project_rows(
            table, &matrix[0, 0], matrix.shape[0], matrix.shape[1] - 1, &out[0, 0, 0], out.shape[1] * STRIP
        )

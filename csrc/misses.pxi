# Predictions and misses. One set of weights has the levels first, then the features, and the intercept last.

cdef enum:
    MOST_IN_TILE = 16  # vectors


cpdef inline double rounding_rate(size terms) noexcept nogil:
    """A miss is known only to this times the summed sizes of its terms, the target among them."""
    return terms * DBL_EPSILON


cdef inline void add_feature_terms(
    const double* x, size pitch, size features, const double* weights, size stride, int sets, int vectors,
    bint measured, vec* out, vec* sizes
) noexcept nogil:
    """For `vectors` vectors of rows under each of `sets` sets, to `out[set, vector]`.

    The rows lie within one strip, or fill some. `weights` points past the levels, which are left out.
    If `measured`, also add up the sizes of the terms.
    """
    cdef size j
    cdef int i, k, v
    cdef vec values[MOST_IN_TILE]
    cdef vec weight
    for j in range(features):
        for v in range(vectors):
            values[v] = load_once(x + j * STRIP + offset_of(pitch, v * LANES))
        for k in range(sets):
            weight = splat(weights[k * stride + j])
            for v in range(vectors):
                i = k * vectors + v
                out[i] = vfma(weight, values[v], out[i])
                if measured:
                    sizes[i] = vfma(vabs(weight), vabs(values[v]), sizes[i])


cdef inline void predict_tile(
    const double* x, size pitch, size features, const double* weights, size stride, int sets, int vectors,
    bint measured, vec* out, vec* sizes
) noexcept nogil:
    """The intercept, and then the features' terms."""
    cdef int i
    for i in range(sets * vectors):
        out[i] = splat(weights[i // vectors * stride + features])
        if measured:
            sizes[i] = vabs(out[i])
    add_feature_terms(x, pitch, features, weights, stride, sets, vectors, measured, out, sizes)


cdef inline void miss_tile(
    Table rows, const double* weights, int sets, int vectors, bint measured, vec* r, vec* rounding
) noexcept nogil:
    """Misses and, if `measured`, the rounding to which each is known (else zero). With codes, `sets` is 1."""
    cdef int k, v, i
    cdef vec target
    predict_tile(
        rows.data, rows.pitch, rows.features, weights + rows.codes.levels, width_of(rows), sets, vectors, measured, r,
        rounding
    )
    add_level_terms(rows.codes, weights, vectors, measured, r, rounding)
    for v in range(vectors):
        target = load(row_at(rows, v * LANES) + rows.features * STRIP)
        for k in range(sets):
            i = k * vectors + v
            r[i] -= target
            if measured:
                rounding[i] = (rounding[i] + vabs(target)) * splat(rounding_rate(rows.terms))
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
        miss_tile(rows_from(table, row, STRIP), weights, 1, LONE_VECTORS, measured, r, rounding)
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
    if table.codes.categories:
        store_misses(table, weights, True, ahead, misses, roundings)
    else:
        store_misses(without_codes(table), weights, True, ahead, misses, roundings)


cdef void plain_misses(Table table, const double* weights, size ahead, double* misses) noexcept nogil:
    if table.codes.categories:
        store_misses(table, weights, False, ahead, misses, NULL)
    else:
        store_misses(without_codes(table), weights, False, ahead, misses, NULL)


def misses(block, const double[::1] weights):
    cdef Table table = table_of(block)
    result = np.empty((2, STRIP * strip_count(table.rows)))
    cdef double[:, ::1] out = result
    with nogil:
        measure_misses(table, &weights[0], 0, &out[0, 0], &out[1, 0])
    return result[0, :table.rows], result[1, :table.rows]


cdef inline void project_tile(
    const double* x, size inputs, const double* matrix, size stride, int sets, int vectors, double* to
) noexcept nogil:
    cdef vec values[MOST_IN_TILE]
    cdef int part, k, v
    for part in range(STRIP_VECTORS // vectors):
        predict_tile(x + part * vectors * LANES, 0, inputs, matrix, stride, sets, vectors, False, values, NULL)
        for k in range(sets):
            for v in range(vectors):
                store(to + k * STRIP + (part * vectors + v) * LANES, values[k * vectors + v])


cdef void add_projected_levels(Table table, const double* weights, double* to, size pitch) noexcept nogil:
    cdef vec sums[STRIP_VECTORS]
    cdef size strip, v
    for strip in range(strip_count(table.rows)):
        for v in range(STRIP_VECTORS):
            sums[v] = load(to + strip * pitch + v * LANES)
        add_level_terms(codes_at(table.codes, strip * STRIP), weights, STRIP_VECTORS, False, sums, NULL)
        for v in range(STRIP_VECTORS):
            store(to + strip * pitch + v * LANES, sums[v])


cdef void project_features(
    Table table, const double* matrix, size outputs, size stride, size ahead, double* to, size pitch
) noexcept nogil:
    """A row of `matrix` has `stride` entries: for the levels, which are left out; for some columns; and for 1."""
    cdef size inputs = stride - table.codes.levels - 1, strip, k
    cdef const double* x
    cdef double* out
    matrix += table.codes.levels
    for strip in range(strip_count(table.rows)):
        x, out = table.data + strip * table.pitch, to + strip * pitch
        if ahead:
            for k in range(table.pitch // 8):
                prefetch(x, ahead + 8 * k)
            prefetch_codes(codes_at(table.codes, strip * STRIP), BATCH)
        k = 0
        while k + PROJECTED_SETS <= outputs:
            project_tile(x, inputs, matrix + k * stride, stride, PROJECTED_SETS, TILE_VECTORS, out + k * STRIP)
            k += PROJECTED_SETS
        if k + PROJECTED_SETS // 2 <= outputs:
            project_tile(x, inputs, matrix + k * stride, stride, PROJECTED_SETS // 2, TILE_VECTORS, out + k * STRIP)
            k += PROJECTED_SETS // 2
        while k < outputs:
            project_tile(x, inputs, matrix + k * stride, stride, 1, LONE_VECTORS, out + k * STRIP)
            k += 1
        if table.weighted and pitch > outputs * STRIP:
            memcpy(out + pitch - STRIP, x + table.pitch - STRIP, STRIP * sizeof(double))


cdef void project_rows(
    Table batch, const double* matrix, size outputs, size stride, double* to, size pitch
) noexcept nogil:
    cdef size k
    project_features(batch, matrix, outputs, stride, 0, to, pitch)
    for k in range(outputs if batch.codes.categories else 0):
        add_projected_levels(batch, matrix + k * stride, to + k * STRIP, pitch)


cdef bint has_any(const double* values, size count) noexcept nogil:
    cdef size i
    for i in range(count):
        if values[i]:
            return True
    return False


cdef struct Projection:
    const double* matrix
    size outputs
    size stride
    const uint8_t* uses_levels  # by output
    double* to
    size pitch


cdef inline size project_coded_tiles(int vectors, Table table, size row, Projection job) noexcept nogil:
    """For as many tiles from `row` on as the strips hold. Returns the row after them."""
    cdef vec sums[CODED_VECTORS]
    cdef size levels = table.codes.levels, inputs = job.stride - levels - 1, k
    cdef const double* weights
    cdef double* to
    cdef Table rows
    cdef int v
    while row + vectors * LANES <= STRIP * strip_count(table.rows):
        rows, to = rows_from(table, row, STRIP), job.to + offset_of(job.pitch, row)
        prefetch_tile(table, row, vectors)
        for k in range(job.outputs):
            weights = job.matrix + k * job.stride
            predict_tile(rows.data, rows.pitch, inputs, weights + levels, 0, 1, vectors, False, sums, NULL)
            if job.uses_levels[k]:
                add_level_terms(rows.codes, weights, vectors, False, sums, NULL)
            for v in range(vectors):
                store(to + k * STRIP + offset_of(job.pitch, v * LANES), sums[v])
        for v in range(vectors if table.weighted and job.pitch > job.outputs * STRIP else 0):
            weights = row_at(rows, v * LANES) + rows.pitch - STRIP
            store(to + offset_of(job.pitch, v * LANES) + job.pitch - STRIP, load(weights))
        row += vectors * LANES
    return row


cdef void project_coded_rows(Table table, Projection job) noexcept nogil:
    """For a few outputs. Each is made in one go, which keeps memory busy while the levels are looked up."""
    cdef size row
    if table.codes.is_long or table.codes.scales:
        row = project_coded_tiles(CODED_VECTORS, table, 0, job)
    else:
        table.codes.is_long, table.codes.scales = False, NULL
        row = project_coded_tiles(CODED_VECTORS, table, 0, job)
    project_coded_tiles(LONE_VECTORS, table, row, job)


def project(block, const double[:, ::1] matrix, double[:, :, ::1] out):
    cdef Table table = table_of(block), batch
    cdef size outputs = matrix.shape[0], pitch = out.shape[1] * STRIP, start = 0, k
    cdef size ahead = 1024 + table.pitch if table.rows > BATCH and out.shape[1] + table.codes.categories > 1 else 0
    cdef size step = BATCH if table.codes.categories else table.rows
    cdef uint8_t[::1] uses_levels = np.empty(outputs, np.uint8) if table.codes.categories else None
    cdef double* to
    with nogil:
        for k in range(outputs if table.codes.categories else 0):
            uses_levels[k] = has_any(&matrix[k, 0], table.codes.levels)
        if table.codes.categories and outputs <= 3:
            to = &out[0, 0, 0]
            project_coded_rows(table, Projection(&matrix[0, 0], outputs, matrix.shape[1], &uses_levels[0], to, pitch))
            start = table.rows
        while start < table.rows:
            batch, to = rows_from(table, start, step), &out[start // STRIP, 0, 0]
            project_features(batch, &matrix[0, 0], outputs, matrix.shape[1], ahead, to, pitch)
            for k in range(outputs if table.codes.categories else 0):
                if uses_levels[k]:
                    add_projected_levels(batch, &matrix[k, 0], to + k * STRIP, pitch)
            start += step

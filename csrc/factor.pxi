# Householder QR of [1 X y], a batch of rows at a time: each batch is absorbed into the triangle R.

cdef enum:
    GROUP = 4  # columns updated together, which share the loads of the two pivot columns


cdef struct Workspace:
    size columns
    size height  # rows in a batch
    double* scales
    double* products
    double* work
    const double* upcoming  # the next batch, which is fetched while this one is absorbed
    size to_fetch


cdef inline void eliminate(
    const double* pivot, const double* next_pivot, double* columns, size height, int count, int ways,
    double* products, const double* upcoming
) noexcept nogil:
    """Take `products[c]` times the pivot from each column; leave its dot with the next pivot there."""
    cdef vec factors[GROUP]
    cdef vec sums[2 * GROUP]
    cdef vec value, source, following = splat(0)
    cdef size row = 0
    cdef int c, v
    for c in range(count):
        factors[c] = splat(-products[c])
        for v in range(ways):
            sums[c * ways + v] = splat(0)
    while row < height:
        for v in range(ways):
            if v * LANES % 16 == 0:
                prefetch(upcoming, row // 2)
            source = load_once(pivot + row)
            for c in range(count):
                value = vfma(factors[c], source, load(columns + c * height + row))
                store(columns + c * height + row, value)
                if c == 0:  # only now, since the first column may be that pivot
                    following = load_once(next_pivot + row)
                sums[c * ways + v] = vfma(value, following, sums[c * ways + v])
            row += LANES
    for c in range(count):
        for v in range(1, ways):
            sums[c * ways] += sums[c * ways + v]
        products[c] = lane_sum(sums[c * ways])


cdef void absorb(double* triangle, Workspace space, size first) noexcept nogil:
    """`work` holds the batch by column, from `first` on, and `products` each column's dot with that one."""
    cdef size columns = space.columns, height = space.height, fetched = 0, k, j
    cdef const double* upcoming
    cdef double* work = space.work
    cdef double* products = space.products
    cdef double diagonal, norm, old
    cdef double* row
    cdef double* pivot
    for k in range(first, columns):
        row, pivot = triangle + k * columns, work + k * height
        if products[k] < 1e-280:  # nothing left of a column that began near 1; its square may be subnormal
            memset(products + k, 0, (columns - k) * sizeof(double))
        else:
            diagonal = row[k]
            row[k] = norm = sqrt(diagonal * diagonal + products[k])
            for j in range(k + 1, columns):
                old = row[j]
                products[j] = (old + products[j] / (diagonal + norm)) / norm
                row[j] = products[j] * (diagonal + norm) - old
        j = k + 1
        while j < columns:
            upcoming = space.upcoming + fetched if fetched < space.to_fetch else pivot
            fetched += height // 2
            if j > k + 1 and j + GROUP <= columns:
                eliminate(pivot, pivot + height, work + j * height, height, GROUP, 1, products + j, upcoming)
                j += GROUP
            else:
                eliminate(pivot, pivot + height, work + j * height, height, 1, 4, products + j, upcoming)
                j += 1


cdef void load_batch(Table batch, Workspace space) noexcept nogil:
    """Copy [1 X y] by column, scaled near 1 and by the root of each row's weight."""
    cdef size row = 0, height = space.height, strips = strip_count(batch.rows), strip, j, v
    cdef double* work = space.work
    cdef vec value, root, scale
    cdef vec sums[STRIP_VECTORS]
    if batch.rows < height:
        memset(work, 0, (batch.features + 2) * height * sizeof(double))
    sums[0] = splat(0)
    while row < batch.rows:
        root = row_weights(batch, row)
        if batch.weighted:
            root = vsqrt(root) * splat(space.scales[0])
        store(work + row, root)
        sums[0] = vfma(root, root, sums[0])
        row += LANES
    space.products[0] = lane_sum(sums[0])
    for j in range(1, batch.features + 2):
        scale = splat(space.scales[j])
        for v in range(STRIP_VECTORS):
            sums[v] = splat(0)
        for strip in range(strips):
            for v in range(STRIP_VECTORS):
                row = strip * STRIP + v * LANES
                root = load(work + row)
                value = load(batch.data + strip * batch.pitch + (j - 1) * STRIP + v * LANES) * scale * root
                store(work + j * height + row, value)
                sums[v] = vfma(value, root, sums[v])
        for v in range(1, STRIP_VECTORS):
            sums[0] += sums[v]
        space.products[j] = lane_sum(sums[0])


cdef object prepare(Workspace* space, size columns):
    """Returns the array that owns the memory."""
    space.columns, space.to_fetch = columns, 0
    # An odd number of 32-row groups keeps the columns from sharing cache sets.
    space.height = 32 * (max(5, min(15, 80 // columns)) | 1)
    cdef double[::1] memory = np.zeros(columns * (space.height + 2) + 8)
    space.scales = &memory[0]
    space.products = space.scales + columns
    space.work = on_cache_line(space.products + columns)
    return memory


def factor(block, const double[::1] bounds, bint weighted):
    cdef Table table = table_of(block)
    table.weighted &= weighted
    cdef size columns = table.features + 2, start = 0, i, j
    cdef Workspace space
    _owner, result = prepare(&space, columns), np.zeros((columns, columns))
    cdef double[:, ::1] triangle = result
    with nogil:
        space.scales[0] = unit_scale(sqrt(bounds[columns - 1])) if table.weighted else 1
        for j in range(1, columns):
            space.scales[j] = unit_scale(bounds[j - 1])
        while start < table.rows:
            load_batch(rows_from(table, start, space.height), space)
            start += space.height
            space.upcoming = row_at(table, min(start, table.rows))
            space.to_fetch = min(space.height, table.rows - start) // STRIP * table.pitch
            absorb(&triangle[0, 0], space, 0)
        for i in range(columns):
            for j in range(i, columns):
                triangle[i, j] = triangle[i, j] / space.scales[0] / (space.scales[j] if j else 1)
    return result


def stack_factors(const double[:, ::1] upper, const double[:, ::1] lower):
    cdef size columns = upper.shape[0], start = 0, i, j
    cdef Workspace space
    cdef double largest
    _owner, result = prepare(&space, columns), np.zeros((columns, columns))
    cdef double[:, ::1] triangle = result
    cdef double* column
    with nogil:
        for j in range(columns):
            largest = 0
            for i in range(j + 1):
                largest = max(largest, fabs(upper[i, j]), fabs(lower[i, j]))
            space.scales[j] = unit_scale(largest)
            for i in range(j + 1):
                triangle[i, j] = upper[i, j] * space.scales[j]
        while start < columns:  # these rows of `lower` are zero before column `start`
            for j in range(start, columns):
                column = space.work + j * space.height
                for i in range(space.height):
                    column[i] = lower[start + i, j] * space.scales[j] if start + i <= j else 0
                space.products[j] = column[0] * space.work[start * space.height]
            absorb(&triangle[0, 0], space, start)
            start += space.height
        for i in range(columns):
            for j in range(i, columns):
                triangle[i, j] /= space.scales[j]
    return result

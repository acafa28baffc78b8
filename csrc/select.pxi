# The two passes that choose the rows for a fit: a sample by leverage, and the rows near a breakpoint.
# Both need a row's squared length in coordinates where the columns are orthonormal, which is its leverage.


cdef struct Metric:  # a `Basis` of solvers/basis.py, as these passes read it
    const double* matrix  # projects a row to its dense columns in z
    size dense
    size rank
    Layout layout  # without dense columns
    const double* inverse  # of the levels' Gram matrix, or NULL
    Scaling scaling


cdef Metric metric_of(basis) except *:
    """It points into `basis`, which must outlive it."""
    cdef const double[:, ::1] matrix = basis.projection
    return Metric(
        &matrix[0, 0], matrix.shape[0], basis.rank, layout_of(basis.pattern, 0), first_or_null(basis.inverse),
        scaling_of(basis.scaling)
    )


cdef object room_for_orthonormal_rows(Table table, Metric metric, size rows):
    return np.empty(rows * metric.dense + rows // STRIP * scale_pitch(table.codes) + 8)


cdef Table orthonormal_rows(Table batch, Metric metric, double* to, double* squares) noexcept nogil:
    """The projected batch, and each row's squared length."""
    cdef size row = 0, j
    cdef Table projected = Table(to, batch.rows, metric.dense, metric.dense * STRIP, False, 0, batch.codes)
    cdef vec total, value
    project_rows(batch, metric.matrix, metric.dense, width_of(batch), to, projected.pitch)
    while row < STRIP * strip_count(batch.rows):
        total = splat(0)
        for j in range(metric.dense):
            value = load(row_at(projected, row) + j * STRIP)
            total = vfma(value, value, total)
        store(squares + row, total)
        row += LANES
    if metric.scaling.centres:
        projected.codes.scales = to = to + strip_count(batch.rows) * projected.pitch
        store_standard_scales(batch, metric.scaling, to)
    if metric.inverse:
        add_level_leverages(projected, metric.layout, metric.inverse, squares)
    return projected


def squared_lengths(block, basis):
    cdef Table table = table_of(block)
    cdef Metric metric = metric_of(basis)
    cdef size step = batch_rows(table), start = 0
    cdef double[::1] scratch = room_for_orthonormal_rows(table, metric, step)
    result = np.empty(STRIP * strip_count(table.rows))
    cdef double[::1] out = result
    with nogil:
        while start < table.rows:
            orthonormal_rows(rows_from(table, start, step), metric, on_cache_line(&scratch[0]), &out[start])
            start += step
    return result[:table.rows]


def draw(block, basis, double rate, const double[::1] lots):
    cdef Table table = table_of(block), batch
    cdef Metric metric = metric_of(basis)
    cdef size step = batch_rows(table), start = 0, count = 0, found, row, i
    cdef double squares[BATCH]
    cdef double chances[BATCH]
    cdef double[::1] scratch = room_for_orthonormal_rows(table, metric, step)
    rows, odds = np.empty(table.rows + STRIP, np.int64), np.empty(table.rows + STRIP)
    cdef int64_t[::1] drawn = rows
    cdef double[::1] drawn_chances = odds
    cdef uint64_t bits = 0
    cdef vec chance
    with nogil:
        while start < table.rows:
            batch, row, found = rows_from(table, start, step), 0, count
            orthonormal_rows(batch, metric, on_cache_line(&scratch[0]), squares)
            while row < batch.rows:
                prefetch_half(batch, row, step, 0)
                prefetch_half(batch, row, step, 1)
                chance = splat(rate) * row_weights(batch, row) * (load(squares + row) + splat(metric.rank))
                store(chances + row, chance)
                bits |= mask_bits(less(load(&lots[start + row]), chance)) << (row & 63)
                row += LANES
                if row & 63 == 0 or row >= batch.rows:
                    count, bits = append_set_bits(bits, start + ((row - 1) & ~63), &drawn[0], count), 0
            for i in range(found, count):
                drawn_chances[i] = chances[drawn[i] - start]
            start += step
    return rows[:count].copy(), odds[:count].copy()


cdef inline void add_linearised(
    int kind, Term term, Rule rule, const Anchored* anchored, size padded, bint is_first, const double* weights,
    double* slopes, double* curvatures, double* rooms
) noexcept nogil:
    cdef double multipliers[BATCH]
    cdef size row = 0
    cdef vec zero = splat(0), t, room, weight, curvature
    term.kind = kind
    store_multipliers(term, rule, anchored, padded, multipliers)
    while row < padded:
        t, weight = load(anchored.misses + row) - splat(term.knot), load(weights + row)
        room = vabs(t) if kind == KINK else room_in(&term, t)
        if kind == KINK and rule.tilt:
            room = choose(is_tied(rule, anchored, row, t), splat(-1), room)  # sticks through the minimum below
        store(rooms + row, room if is_first else vmin(room, load(rooms + row)))
        store(slopes + row, vfma(weight, load(multipliers + row), zero if is_first else load(slopes + row)))
        if kind == BEND:
            curvature = where(is_inside(&term, t), splat(term.size))
            store(curvatures + row, vfma(weight, curvature, load(curvatures + row)))
        row += LANES


def linearise(
    block, loss, dual, basis, const int64_t[::1] columns, double width, double longest, bint keeps_charged,
    double rarest
):
    cdef Table table = table_of(block), batch, projected
    cdef Loss settings = loss_of(loss)
    cdef Rule rule = rule_of(dual)
    cdef Metric metric = metric_of(basis)
    cdef Layout layout = layout_of(basis.pattern, metric.dense)
    cdef size levels = table.codes.levels, start = 0, count = 0, padded, found, row, i, k
    cdef size step = gram_rows(metric.dense) if settings.bends else batch_rows(table)
    cdef Anchored anchored
    cdef double weights[BATCH]
    cdef double squares[BATCH]
    cdef double slopes[BATCH]
    cdef double curvatures[BATCH]
    cdef double rooms[BATCH]
    cdef double[::1] scratch = room_for_orthonormal_rows(table, metric, step)
    gradient, hessian = np.zeros((width_of(table), 2)), zeros_on_cache_line(layout.length if settings.bends else 1)
    rows, distances = np.empty(table.rows + STRIP, np.int64), np.empty(table.rows + STRIP)
    cdef double[:, ::1] gradient_view = gradient
    cdef double[::1] hessian_view = hessian
    cdef int64_t[::1] near = rows
    cdef double[::1] near_distances = distances
    cdef uint64_t bits = 0
    cdef vec room, is_near
    with nogil:
        while start < table.rows:
            batch, row, found = rows_from(table, start, step), 0, count
            padded = STRIP * strip_count(batch.rows)
            anchor_rows(batch, rule, step, &anchored)
            projected = orthonormal_rows(batch, metric, on_cache_line(&scratch[0]), squares)
            store_row_weights(batch, weights)
            if settings.bends:
                memset(curvatures, 0, sizeof(curvatures))
            for k in range(settings.kinks):
                add_linearised(KINK, settings.terms[k], rule, &anchored, padded, k == 0, weights, slopes, NULL, rooms)
            for k in range(settings.kinks, settings.count):
                add_linearised(
                    BEND, settings.terms[k], rule, &anchored, padded, k == 0, weights, slopes, curvatures, rooms
                )
            while row < padded:
                prefetch_half(batch, row, step, 1)
                room = load(rooms + row) * splat(1 / width)
                if keeps_charged:
                    room = choose(less(splat(0), vabs(load(slopes + row))), vmin(room, splat(0)), room)
                    store(rooms + row, room * splat(width))
                if rarest < INFINITY:
                    room = choose(less(splat(rarest * rarest), load(squares + row)), vmin(room, splat(0)), room)
                    store(rooms + row, room * splat(width))
                is_near = less(room * room, vmin(load(squares + row), splat(longest * longest)))
                bits |= mask_bits(unless(less(room, splat(0)), is_near)) << (row & 63)
                row += LANES
                if row & 63 == 0 or row == padded:
                    count, bits = append_set_bits(bits, start + ((row - 1) & ~63), &near[0], count), 0
            while count and near[count - 1] >= table.rows:
                count -= 1
            for i in range(found, count):
                near_distances[i] = rooms[near[i] - start] / min(sqrt(squares[near[i] - start]), longest)
            add_by_level(batch, slopes, False, True, &gradient_view[0, 0], 2)
            for i in range(columns.shape[0]):
                add_compensated(&gradient_view[columns[i], 0], weight_dot(batch, columns[i] - levels, False, slopes))
            if settings.bends:
                add_gram(projected, layout, curvatures, &hessian_view[0])
            start += step
    return gradient[:, 0], hessian, rows[:count].copy(), distances[:count].copy()

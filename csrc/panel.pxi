# Many sets on a table with categories. Here the sets lie along the lanes, `PANEL` of them side by side for each
# weight, so a row's level is one plain load for them all. The tile of tile.pxi would look it up for each set.

cdef enum:
    PANEL_SUM_ROWS = 128  # added up before they go into the total, which keeps its rounding small
    PANEL_BATCH = 4096  # rows that stay in the second-level cache while each panel has its turn


cdef inline void add_panel_tile(
    Table table, Loss loss, const double* panel, size first, int rows, bint is_scaled, vec* sums
) noexcept nogil:
    """`rows` rows from `first`, all in one strip."""
    cdef vec r[PANEL_ROWS * PANEL_VECTORS]
    cdef vec rounding[PANEL_ROWS * PANEL_VECTORS]
    cdef vec values[PANEL_ROWS * PANEL_VECTORS]
    cdef vec nearest[2]
    cdef vec weight, value
    cdef const double* x = row_at(table, first)
    cdef const double* features = panel + table.codes.levels * PANEL
    cdef const double* of_level[PANEL_ROWS]
    cdef Codes codes = codes_at(table.codes, first)
    cdef bint measured = loss.shape == MEASURED
    cdef size j
    cdef int i, v, at
    for v in range(PANEL_VECTORS):
        weight = load_once(features + table.features * PANEL + v * LANES)
        for i in range(rows):
            at, value = i * PANEL_VECTORS + v, splat(x[table.features * STRIP + i])
            r[at], rounding[at] = weight - value, vabs(weight) + vabs(value) if measured else splat(0)
    for j in range(codes.categories):
        for i in range(rows):
            of_level[i] = panel + code_of(codes, j * STRIP + i) * PANEL
        for i in range(rows):
            value = splat(codes.scales[j * STRIP + i] if is_scaled else 1)
            for v in range(PANEL_VECTORS):
                at, weight = i * PANEL_VECTORS + v, load(of_level[i] + v * LANES)
                # Both are the same sum. Where adding and multiplying have pipes of their own, this keeps all busy.
                r[at] = vfma(weight, value, r[at]) if is_scaled or v % 2 else r[at] + weight
                if measured:
                    rounding[at] += vabs(weight * value)
    for j in range(table.features):
        for v in range(PANEL_VECTORS):
            weight = load_once(features + j * PANEL + v * LANES)
            for i in range(rows):
                at, value = i * PANEL_VECTORS + v, splat(x[j * STRIP + i])
                r[at] = vfma(weight, value, r[at])
                if measured:
                    rounding[at] = vfma(vabs(weight), vabs(value), rounding[at])
    if loss.shape >= GENERAL:
        nearest[0] = nearest[1] = splat(0)
        for at in range(rows * PANEL_VECTORS if measured else 0):
            rounding[at] *= splat(rounding_rate(table.terms))
        general_values(loss, rows * PANEL_VECTORS, r, rounding, values, nearest)
    for i in range(rows):
        for v in range(PANEL_VECTORS):
            at = i * PANEL_VECTORS + v
            value = values[at] if loss.shape >= GENERAL else local(loss, r[at], splat(0)).value
            if loss.shape == LARGEST:
                sums[v] = vmax(sums[v], value)
            elif table.weighted:
                sums[v] = vfma(value, splat(x[(table.features + 1) * STRIP + i]), sums[v])
            else:
                sums[v] += value


cdef inline void score_panel_as(
    int shape, bint is_scaled, Table table, Loss loss, const double* panel, double* totals
) noexcept nogil:
    cdef vec sums[PANEL_VECTORS]
    cdef size row = 0, stop
    cdef int rows = PANEL_ROWS if shape < GENERAL else PANEL_ROWS // 2, v
    loss.shape = shape
    while row < table.rows:
        stop = min(row + PANEL_SUM_ROWS, table.rows)
        for v in range(PANEL_VECTORS):
            sums[v] = splat(0)
        while row + rows <= stop:
            add_panel_tile(table, loss, panel, row, rows, is_scaled, sums)
            row += rows
        while row < stop:
            add_panel_tile(table, loss, panel, row, 1, is_scaled, sums)
            row += 1
        for v in range(PANEL_VECTORS):
            store(totals + v * LANES, (
                vmax(load(totals + v * LANES), sums[v]) if shape == LARGEST else load(totals + v * LANES) + sums[v]
            ))


cdef inline void score_panel_by_shape(
    bint is_scaled, Table table, Loss loss, const double* panel, double* totals
) noexcept nogil:
    if loss.count > loss.kinks + loss.bends:
        score_panel_as(MEASURED, is_scaled, table, loss, panel, totals)
    elif loss.shape == ABSOLUTE:
        score_panel_as(ABSOLUTE, is_scaled, table, loss, panel, totals)
    elif loss.shape == SQUARE:
        score_panel_as(SQUARE, is_scaled, table, loss, panel, totals)
    elif loss.shape == LARGEST:
        score_panel_as(LARGEST, is_scaled, table, loss, panel, totals)
    elif loss.shape == TWO_SLOPES:
        score_panel_as(TWO_SLOPES, is_scaled, table, loss, panel, totals)
    elif loss.shape == TWO_CURVATURES:
        score_panel_as(TWO_CURVATURES, is_scaled, table, loss, panel, totals)
    elif loss.shape == HUBER:
        score_panel_as(HUBER, is_scaled, table, loss, panel, totals)
    else:
        score_panel_as(GENERAL, is_scaled, table, loss, panel, totals)


cdef void score_panel(Table table, Loss loss, const double* panel, double* totals) noexcept nogil:
    score_panel_by_shape(False, table, loss, panel, totals)


cdef void score_scaled_panel(Table table, Loss loss, const double* panel, double* totals) noexcept nogil:
    score_panel_by_shape(True, table, loss, panel, totals)


def score_panels(block, const double[:, :, ::1] panels, size count, loss):
    cdef Table table = table_of(block)
    cdef Loss settings = loss_of(loss)
    cdef size tile = PANEL_VECTORS * LANES, start = 0, k
    cdef size step = STRIP * max(8, min(PANEL_BATCH // STRIP, 32768 // (table.pitch + scale_pitch(table.codes))))
    result = np.zeros(panels.shape[0] * PANEL)
    cdef double[::1] totals = result
    cdef const double* panel
    with nogil:
        while start < table.rows:
            for k in range((count + tile - 1) // tile):
                panel = &panels[k * tile // PANEL, 0, k * tile % PANEL]
                if table.codes.scales:
                    score_scaled_panel(rows_from(table, start, step), settings, panel, &totals[k * tile])
                else:
                    score_panel(rows_from(table, start, step), settings, panel, &totals[k * tile])
            start += step
    return result[:count]

# Steps along one weight. At a crossing, a row's miss passes a threshold and the loss jumps up or down.
# Crossings are counted into the cells between given edges, as in sweep.pxi.

cdef struct Crossings:
    double rises  # the total of the jumps up, as the weight grows
    double falls
    # The outermost crossings, each moved by half of its row's rounding so as to favour the row; and as they were.
    double first
    double last
    double plain_first
    double plain_last


cdef inline void add_crossing(Crossings* cell, double plain, double moved, double height, bint rises) noexcept nogil:
    cell.rises += height * rises
    cell.falls += height * (not rises)
    if moved < cell.first:
        cell.first, cell.plain_first = moved, plain
    if moved > cell.last:
        cell.last, cell.plain_last = moved, plain


def crossings(block, const double[::1] weights, size column, const double[::1] edges, loss):
    cdef Table table = table_of(block), batch
    cdef Loss settings = loss_of(loss)
    cdef size count = edges.shape[0] - 2, step = batch_rows(table), start = 0, row, i, k, side, cell
    cdef double r[BATCH]
    cdef double roundings[BATCH]
    cdef double rate = rounding_rate(table.terms), threshold, x, plain, moved, height
    cdef const double* values
    cdef bint rises
    result = np.tile([0, 0, INFINITY, -INFINITY, 0, 0], (count + 1, 1))
    cdef double[:, ::1] cells = result
    with nogil:
        while start < table.rows:
            batch = rows_from(table, start, step)
            measure_misses(batch, &weights[0], step, r, roundings)
            for i in range(2 * settings.count):
                side, k = i % 2, i // 2
                threshold = settings.terms[k].high if side else settings.terms[k].low
                if settings.terms[k].kind != STEP or fabs(threshold) == INFINITY:
                    continue
                for row in range(batch.rows):
                    values = row_at(batch, row)
                    x = values[column * STRIP] if column < batch.features else 1
                    if x == 0:
                        continue
                    plain, rises = max(-1e300, min((threshold - r[row]) / x, 1e300)), (x > 0) == side
                    moved = min(0.5 * (roundings[row] / fabs(x) + rate * fabs(plain)), 1e300) + DBL_MIN
                    moved = plain + (moved if rises else -moved)
                    height = settings.terms[k].size * (values[(batch.features + 1) * STRIP] if batch.weighted else 1)
                    cell = 0 if moved <= edges[1] else find_cell(&edges[0], count, moved)
                    add_crossing(<Crossings*>&cells[cell, 0], plain, moved, height, rises)
            start += step
    return result

# The loss along one weight.
#
# Under a loss made of kinks, each kink of each row is a V somewhere on the line. The V is dropped into
# the cell between the two values around its kink, and running sums over the cells give every value's
# loss. Every term added is positive, so nothing cancels.

cdef enum:  # a cell's sums: the loss of its rows at its upper edge and their slope upwards; likewise downwards
    UP_LOSS = 0
    UP_SLOPE = 1
    DOWN_LOSS = 2
    DOWN_SLOPE = 3
    CELL = 4


cdef inline size find_cell(const double* edges, size count, double kink) noexcept nogil:
    """Cell c lies between `edges[c]` and `edges[c + 1]`; cells 0 and `count` take all that is beyond."""
    cdef size low = 0, span = count + 1, half
    while span > 1:
        half = span // 2
        low = low + half if edges[low + half] <= kink else low
        span -= half
    return low


cdef struct Placed:  # for each row of a batch; the lengths are staggered, so that the arrays do not share cache sets
    double kinks[BATCH + 8]
    double guesses[BATCH + 8]  # of the cell, which is the whole part; right on an even grid
    int64_t cells[BATCH + 8]
    double lower_edges[BATCH + 8]
    double upper_edges[BATCH + 8]


cdef inline void place(Placed* rows, size row, size cell, const double* edges) noexcept nogil:
    rows.cells[row], rows.lower_edges[row], rows.upper_edges[row] = cell, edges[cell], edges[cell + 1]


cdef inline void correct_places(Placed* rows, size row, const double* edges, size count) noexcept nogil:
    """For one vector of rows, search for the cells that were guessed wrongly."""
    cdef vec kink = load(rows.kinks + row), guess = load(rows.guesses + row)
    cdef int lane, wrong = mask_bits(either(
        unless(less(guess, splat(1)), less(kink, load(rows.lower_edges + row))),
        where(less(guess, splat(count)), less(load(rows.upper_edges + row), kink))
    ))
    for lane in range(LANES if wrong else 0):
        if wrong >> lane & 1:
            place(rows, row + lane, find_cell(edges, count, rows.kinks[row + lane]), edges)


cdef inline vec loss_beyond(const Term* term, vec t, vec onward) noexcept nogil:
    """At a cell's edge, on the arm of the V that leads `onward`. Rounding may put the edge on the other arm, whose
    loss the running sums would carry to every value beyond.
    """
    return vmax(term_slope(term, choose(less(splat(0), vabs(onward)), onward, t)) * t, splat(0))


cdef void drop_in_cells(
    Table batch, const Term* term, const double* weights, size column, const double* edges, size count,
    double* recent, double* cells, uint8_t* adds
) noexcept nogil:
    """The next batch is fetched during the two loops over single rows, which take most of the time."""
    cdef Placed rows
    cdef double r[BATCH]
    cdef double sums[CELL][BATCH + 8]
    cdef double of_row[CELL]
    cdef size row = 0, padded = STRIP * strip_count(batch.rows), ahead = batch_rows(batch), cell, i
    cdef double per_unit = (count - 1) / (edges[count] - edges[1]) if count > 1 else 0
    cdef vec zero = splat(0), x, kink, weight, guess, above, below
    plain_misses(batch, weights, 0, r)
    while row < padded:
        x = column_or_one(batch, row, column)
        store(r + row, load(r + row) - splat(term.knot))
        kink = where(less(zero, vabs(x)), -load(r + row) / x)  # a row without x is right in any cell
        guess = vfma(kink - splat(edges[1]), splat(per_unit), splat(1))
        store(rows.kinks + row, kink)
        store(rows.guesses + row, vmin(where(less(zero, guess), guess), splat(count)))
        row += LANES
    for row in range(padded):
        prefetch_half(batch, row, ahead, 0)
        place(&rows, row, <size>rows.guesses[row], edges)
        prefetch(recent, CELL * rows.cells[row])
    row = 0
    while row < batch.rows:
        correct_places(&rows, row, edges, count)
        x, weight = column_or_one(batch, row, column), row_weights(batch, row)
        above = vfma(load(rows.upper_edges + row), x, load(r + row))
        below = vfma(load(rows.lower_edges + row), x, load(r + row))
        store(sums[UP_LOSS] + row, weight * loss_beyond(term, above, x))
        store(sums[DOWN_LOSS] + row, weight * loss_beyond(term, below, -x))
        store(sums[UP_SLOPE] + row, weight * (term_slope(term, x) * x))
        store(sums[DOWN_SLOPE] + row, weight * (term_slope(term, -x) * -x))
        row += LANES
    for row in range(batch.rows):
        prefetch_half(batch, row, ahead, 1)
        cell = rows.cells[row]
        for i in range(CELL):
            of_row[i] = sums[i][row]
        add_four(recent + CELL * cell, of_row)
        adds[cell] += 1
        if adds[cell] == 0:  # summing 256 rows at a time keeps a crowded cell accurate
            for i in range(CELL * cell, CELL * cell + CELL):
                cells[i] += recent[i]
                recent[i] = 0


cdef void add_running_losses(
    const double* sums, const double* values, size count, size direction, double* out
) noexcept nogil:
    """Walk the values in `direction`, taking in each cell's (loss, slope) on the way."""
    cdef double total[2]
    cdef double slope[2]
    cdef size k, at
    total[0] = total[1] = slope[0] = slope[1] = 0
    for k in range(count):
        at = k * direction
        if k:
            add_compensated(total, slope[0] * fabs(values[at] - values[at - direction]))
        add_compensated(total, sums[CELL * at])
        add_compensated(slope, sums[CELL * at + 1])
        out[at] += total[0]


def sweep(block, const double[::1] weights, size column, const double[::1] edges, loss):
    cdef Table table = table_of(block)
    cdef Loss settings = loss_of(loss)
    cdef size count = edges.shape[0] - 2, step = batch_rows(table), start = 0, i
    cdef double[:, ::1] sums = np.zeros((2, CELL * (count + 1)))
    cdef uint8_t[::1] adds = np.zeros(count + 1, np.uint8)
    result = np.zeros(count)
    cdef double[::1] out = result
    with nogil:
        while start < table.rows:
            for i in range(settings.count):
                drop_in_cells(
                    rows_from(table, start, step), settings.terms + i, &weights[0], column, &edges[0], count,
                    &sums[0, 0], &sums[1, 0], &adds[0]
                )
            start += step
        for i in range(sums.shape[1]):
            sums[1, i] += sums[0, i]
        add_running_losses(&sums[1, UP_LOSS], &edges[1], count, 1, &out[0])
        add_running_losses(&sums[1, CELL * count + DOWN_LOSS], &edges[count], count, -1, &out[count - 1])
    return result


def leeway(block, const double[::1] weights, size column, double low, double high, bint stay_within):
    cdef Table table = table_of(block), batch
    cdef double r[BATCH]
    cdef double roundings[BATCH]
    cdef size step = batch_rows(table), start = 0, row, side
    cdef vec zero = splat(0), never = splat(INFINITY), x, ahead, rounding, room, start_edge, end_edge, against
    cdef vec nearest[2]
    nearest[0] = nearest[1] = never
    with nogil:
        while start < table.rows:
            batch, row = rows_from(table, start, step), 0
            measure_misses(batch, &weights[0], step, r, roundings)
            while row < batch.rows:
                prefetch_half(batch, row, step, 1)
                x, rounding = where(is_live(batch.rows, row), column_or_one(batch, row, column)), load(roundings + row)
                for side in range(2):  # down, then up; mirrored, so that the move raises the miss
                    against = less(x, zero) if side else less(zero, x)
                    ahead = choose(against, -load(r + row), load(r + row))
                    start_edge = choose(against, splat(-high), splat(low))
                    end_edge = choose(against, splat(-low), splat(high))
                    if stay_within:
                        room = end_edge - ahead
                    else:
                        room = choose(less(ahead + rounding, end_edge), start_edge - ahead, never)
                    room = where(less(rounding + rounding, room), room) / vabs(x)
                    nearest[side] = vmin(nearest[side], choose(less(zero, vabs(x)), room, never))
                row += LANES
            start += step
    return np.array([-lane_max(-nearest[0]), -lane_max(-nearest[1])])

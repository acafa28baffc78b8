# One long step of the simplex method in `analysis/solvers/simplex.py`: move along an edge, past as
# many kinks as it takes for the slope to turn.

cdef struct Crossing:
    double distance
    double rise  # what passing the kink adds to the slope
    int64_t row


cdef size select_turn(Crossing* crossings, size count, double descent) noexcept nogil:
    """Quickselect: put the crossing at which the rises make up `descent` in its place by distance."""
    cdef size low = 0, high = count - 1, front, i
    cdef double rise
    cdef uint64_t seed = 1
    cdef Crossing middle, moved
    cdef bint before
    while low < high:
        seed = seed * 6364136223846793005ULL + 1442695040888963407ULL
        i = low + <size>((seed >> 33) % <uint64_t>(high - low + 1))
        middle, crossings[i] = crossings[i], crossings[high]
        front, rise = low, 0
        for i in range(low, high):  # without branches: the outcomes are a coin toss
            moved = crossings[i]
            before = (moved.distance < middle.distance) | (
                (moved.distance == middle.distance) & (moved.row < middle.row)
            )
            crossings[i] = crossings[front]
            crossings[front] = moved
            rise += before * moved.rise
            front += before
        crossings[high] = crossings[front]
        crossings[front] = middle
        if rise >= descent and front > low:
            high = front - 1
        elif rise + middle.rise >= descent or front == high:
            return front
        else:
            descent -= rise + middle.rise
            low = front + 1
    return low


cdef size list_crossings(
    const double* r, const double* rates, const double* jumps, size rows, double limit, Crossing* out,
    double* total
) noexcept nogil:
    """The kinks within `limit` along the edge."""
    cdef size start = 0, count = 0, found, row, i
    cdef int64_t near[64]
    cdef uint64_t bits
    cdef vec rise
    total[0] = 0
    while start < rows:
        bits, i = 0, 0
        while i < min(64, rows - start):
            rise = load(rates + start + i) * load(jumps + start + i)
            bits |= mask_bits(
                where(less(splat(0), rise), less(-load(r + start + i) * load(jumps + start + i), splat(limit) * rise))
            ) << i
            i += LANES
        found = append_set_bits(bits, start, near, 0)
        for i in range(found):
            row = near[i]
            out[count] = Crossing(max(0.0, -r[row] / rates[row]), rates[row] * jumps[row], row)
            total[0] += out[count].rise
            count += 1
        start += 64
    return count


def pivot(
    block, const double[::1] edge, double descent, double limit, double[:, ::1] state,
    double[::1] gradient, double[::1] scratch
):
    cdef Table table = table_of(block)
    cdef size rows = state.shape[1], count = 0, turn = -1, row, i, j
    cdef double* r = &state[0, 0]
    cdef double* jumps = &state[1, 0]
    cdef double* rates = &scratch[0]
    cdef Crossing* crossings = <Crossing*>&scratch[rows]
    cdef double total = 0, distance = 0
    with nogil:
        project_rows(table, &edge[0], 1, table.features, rates, STRIP)
        for i in range(5):
            count = list_crossings(r, rates, jumps, rows, limit if i < 4 else INFINITY, crossings, &total)
            if total >= descent:
                break
            limit *= 8
        if count:
            count = select_turn(crossings, count, descent)
            turn, distance = crossings[count].row, crossings[count].distance
            for i in range(count):
                row = crossings[i].row
                for j in range(table.features):
                    gradient[j] += jumps[row] * row_at(table, row)[j * STRIP]
                jumps[row] = -jumps[row]
            for row in range(rows):
                r[row] += distance * rates[row]
    return turn, distance

# The steps of the simplex method in `analysis/solvers/simplex.py`. Each moves along a line, past as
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


cdef struct Walk:
    Table table
    size rows        # with the padding
    double* r
    double* jumps    # the change in each row's slope at its next kink; 0 while the basis holds the row
    double* low      # each row's slope below zero
    double* high     # and above
    double* gradient
    double* edge     # the direction, as weights
    double* rates
    double* spare    # two entries an unknown
    Crossing* crossings
    double pace      # recent steps' length for each unit of slope, from which to guess the next


cdef object start_walk(Walk* walk, block, double[:, ::1] state, double[::1] gradient):
    """Returns the array that owns the memory."""
    walk.table, walk.rows, walk.gradient, walk.pace = table_of(block), state.shape[1], &gradient[0], INFINITY
    walk.r, walk.jumps, walk.low, walk.high = &state[0, 0], &state[1, 0], &state[2, 0], &state[3, 0]
    cdef double[::1] memory = np.empty(4 * walk.rows + 3 * walk.table.features + 1)
    walk.rates, walk.crossings, walk.edge = &memory[0], <Crossing*>&memory[walk.rows], &memory[4 * walk.rows]
    walk.edge[walk.table.features] = 0
    walk.spare = walk.edge + walk.table.features + 1
    return memory


cdef inline void add_row(Walk* walk, size row, double slope) noexcept nogil:
    cdef const double* features = row_at(walk.table, row)
    cdef size j
    for j in range(walk.table.features):
        walk.gradient[j] += slope * features[j * STRIP]


cdef size follow(Walk* walk, double descent, double squared_length, double* distance) noexcept nogil:
    """Follow `edge` until the slope has risen by `descent`. Returns the row there, or -1 if it never does."""
    cdef double total = 0, expected = descent / squared_length, limit = 3 * walk.pace * expected
    cdef size count = 0, row, i
    project_rows(walk.table, walk.edge, 1, walk.table.features, walk.rates, STRIP)
    for i in range(5):
        limit = limit if i < 4 and limit > 0 else INFINITY
        count = list_crossings(walk.r, walk.rates, walk.jumps, walk.rows, limit, walk.crossings, &total)
        if total >= descent or limit == INFINITY:
            break
        limit *= 8
    if count == 0 or total < descent:
        return -1
    count = select_turn(walk.crossings, count, descent)
    for i in range(count):
        row = walk.crossings[i].row
        add_row(walk, row, walk.jumps[row])
        walk.jumps[row] = -walk.jumps[row]
    distance[0] = walk.crossings[count].distance
    for row in range(walk.rows):
        walk.r[row] += distance[0] * walk.rates[row]
    walk.pace = distance[0] / expected if walk.pace == INFINITY else (walk.pace + distance[0] / expected) / 2
    return walk.crossings[count].row


def descend(block, double[:, ::1] state, double[::1] gradient, const double[::1] scales, double level, int steps):
    cdef Walk walk
    _owner, moved = start_walk(&walk, block, state, gradient), np.zeros(gradient.shape[0])
    cdef double[::1] z = moved
    cdef double descent, distance
    cdef size j
    with nogil:
        while steps:
            descent, steps = 0, steps - 1
            for j in range(z.shape[0]):
                walk.edge[j] = -gradient[j] * scales[j] * scales[j]
                descent -= gradient[j] * walk.edge[j]
            if sqrt(descent) < 4 * level or follow(&walk, descent - level * sqrt(descent), descent, &distance) < 0:
                break
            for j in range(z.shape[0]):
                z[j] += distance * walk.edge[j]
    return moved


cdef size steepest_place(
    Walk* walk, const double* inverse, const int64_t* basis, const double* scales, double* slope, double* length
) noexcept nogil:
    """The place in the basis whose row is best let go. `slope` falls that way: up if positive, else down."""
    cdef size count = walk.table.features, place = 0, j, k
    cdef double* needed = walk.spare  # the slope that each held row would need for balance
    cdef double* squares = walk.spare + count
    cdef double excess, steepest = 0, shrink, gradient
    memset(walk.spare, 0, 2 * count * sizeof(double))
    for j in range(count):
        shrink, gradient = 1 / scales[j], walk.gradient[j]
        for k in range(count):
            needed[k] -= gradient * inverse[j * count + k]
            squares[k] += (shrink * inverse[j * count + k]) * (shrink * inverse[j * count + k])
    slope[0], length[0] = 0, 1
    for k in range(count):
        excess = needed[k]
        if basis[k] >= 0:
            excess -= max(walk.low[basis[k]], min(needed[k], walk.high[basis[k]]))
        if fabs(excess) > steepest * sqrt(squares[k]):
            place, slope[0], length[0] = k, excess, sqrt(squares[k])
            steepest = fabs(excess) / length[0]
    return place


cdef void exchange(Walk* walk, double* inverse, int64_t* basis, size place, bint rises, size row) noexcept nogil:
    """Let go of the row in `place`, hold `row` there instead, and update the inverse."""
    cdef size count = walk.table.features, freed = basis[place], j, k
    cdef double* rates = walk.spare
    cdef double factor
    if freed >= 0:
        add_row(walk, freed, walk.high[freed] if rises else walk.low[freed])
        walk.jumps[freed] = (walk.low[freed] - walk.high[freed]) * (1 if rises else -1)
    add_row(walk, row, -walk.low[row] if walk.jumps[row] > 0 else -walk.high[row])
    walk.r[row], walk.jumps[row], basis[place] = 0, 0, row
    memset(rates, 0, count * sizeof(double))
    for j in range(count):
        factor = row_at(walk.table, row)[j * STRIP]
        for k in range(count):
            rates[k] += factor * inverse[j * count + k]
    for j in range(count):
        factor = inverse[j * count + place] / rates[place]
        for k in range(count):
            inverse[j * count + k] -= factor * rates[k]
        inverse[j * count + place] = factor


def pivot(
    block, double[:, ::1] state, double[::1] gradient, const double[::1] scales, double level, size most,
    double[:, ::1] inverse, int64_t[::1] basis
):
    cdef Walk walk
    _owner = start_walk(&walk, block, state, gradient)
    cdef size done = 0, row = 0, place, j
    cdef double slope, length, distance
    with nogil:
        while done < most:
            place = steepest_place(&walk, &inverse[0, 0], &basis[0], &scales[0], &slope, &length)
            if fabs(slope) <= level * length:
                break
            for j in range(basis.shape[0]):
                walk.edge[j] = inverse[j, place] if slope > 0 else -inverse[j, place]
            row = follow(&walk, fabs(slope) - 0.5 * level * length, length * length, &distance)
            if row < 0:
                break
            exchange(&walk, &inverse[0, 0], &basis[0], place, slope > 0, row)
            done += 1
    return done, row < 0


def column_sums(block, const double[::1] factors, bint absolute):
    cdef Table table = table_of(block), batch
    cdef size step = batch_rows(table), start = 0, j
    result = np.zeros(table.features)
    cdef double[::1] sums = result
    with nogil:
        while start < table.rows:
            batch = rows_from(table, start, step)
            for j in range(table.features):
                if absolute:
                    sums[j] += column_dot(batch, j, 0, True, &factors[start])
                else:
                    sums[j] += column_dot(batch, j, 0, False, &factors[start])
            start += step
    return result

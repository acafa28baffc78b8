# Sums by group. A row's group is a code from 0. A pass either adds each row into its group's record, as `audit`
# does, or takes rows that were sorted by group, so that a group is a run of them.

# `audit` keeps three records for a group: of its orders that came on time, early and late. Their weights are the early
# and late shares, and their misses give MAE. So a row adds four numbers, in one step, unless there are more losses.
cdef enum:  # a record; all but the first are weighted
    GROUP_ROWS = 0
    GROUP_WEIGHT = 1
    GROUP_MISS = 2
    GROUP_SQUARE = 3
    GROUP_LOSSES = 4

cdef enum:
    AUDIT_BATCH = 64  # so short that fetching rows and adding them up overlap
    AUDIT_AHEAD = 256
    SPILL_ROWS = 256  # between two records that are set aside


cdef inline void store_shaped_losses(
    int shape, Loss loss, Table batch, const double* r, const double* roundings, const double* weights, double* to
) noexcept nogil:
    cdef size row = 0
    cdef vec value
    loss.shape = shape
    while row < batch.rows:
        value = per_target(loss, batch, row, local(loss, load(r + row), load(roundings + row)).value)
        store(to + row, value * load(weights + row) if weights else value)
        row += LANES


cdef inline void store_row_losses(
    Loss loss, Table batch, const double* r, const double* roundings, const double* weights, double* to
) noexcept nogil:
    """Each row's loss, times its weight unless `weights` is NULL."""
    if loss.shape == SQUARE:
        store_shaped_losses(SQUARE, loss, batch, r, roundings, weights, to)
    elif loss.shape == ABSOLUTE or loss.shape == LARGEST:
        store_shaped_losses(ABSOLUTE, loss, batch, r, roundings, weights, to)
    else:
        store_shaped_losses(loss.shape, loss, batch, r, roundings, weights, to)


cdef uint8_t[::1] losses_of(losses):
    """Memory that holds a `Loss` for each."""
    cdef uint8_t[::1] memory = np.empty((len(losses) or 1) * sizeof(Loss), np.uint8)
    cdef size i
    for i in range(len(losses)):
        (<Loss*>&memory[0])[i] = loss_of(losses[i])
    return memory


cdef inline double run_sum(const double* values, size count) noexcept nogil:
    """It reads up to a vector past the end."""
    cdef vec even = splat(0), odd = splat(0)
    cdef size i = 0
    while i + 2 * LANES <= count:
        even, odd = even + load(values + i), odd + load(values + i + LANES)
        i += 2 * LANES
    while i < count:
        even += where(is_live(count, i), load(values + i))
        i += LANES
    return lane_sum(even + odd)


cdef void add_by_run(const double* values, size start, size rows, const int64_t* ends, double* sums) noexcept nogil:
    """For a batch from the row `start` on. `ends` and `sums` point at the run that this row is in."""
    cdef size low = 0, high
    while low < rows:
        high = min(<size>ends[0] - start, rows)
        sums[0] += run_sum(values + low, high - low)
        low, ends, sums = high, ends + 1, sums + 1


def sort_by_code(const code[::1] codes, size count, const int64_t[::1] rows):
    order, ends = np.empty(codes.shape[0], np.int64), np.zeros(count + 1, np.int64)
    cdef int64_t[::1] out = order, places = ends
    cdef size i, row
    cdef bint is_given = rows is not None
    with nogil:
        for i in range(codes.shape[0]):
            places[<size>codes[i] + 1] += 1
        for i in range(count):
            places[i + 1] += places[i]
        for i in range(codes.shape[0]):
            row = rows[i] if is_given else i
            out[places[codes[row]]] = row
            places[codes[row]] += 1
    return order, ends[:count]


cdef struct Split:
    const void* codes  # NULL if all rows are of one group
    bint is_long
    size first         # the place of its first group among all groups


cdef struct Records:
    double* sums  # of the orders on time, for every group; then of the early ones; then of the late ones
    size groups
    size width


cdef inline bint find_groups(Split split, size start, size rows, int32_t* groups) noexcept nogil:
    """Each row's group, and whether they are all the same one, which alone is then sure to be stored."""
    cdef int32_t differences = 0, first = split.first
    cdef size i
    if split.codes == NULL:
        groups[0] = first
        return True
    if split.is_long:
        for i in range(rows):
            groups[i] = first + (<const int32_t*>split.codes)[start + i]
    else:
        for i in range(rows):
            groups[i] = first + (<const uint16_t*>split.codes)[start + i]
    for i in range(rows):
        differences |= groups[i] ^ groups[0]
    return differences == 0


cdef inline void add_to_one(
    Table batch, size ahead, const double* r, const double* roundings, const double* fields, Records to
) noexcept nogil:
    """A batch of one group, to which `to` points. Only the weight and the miss need to be told apart by timing."""
    cdef vec weights[3]
    cdef vec misses[3]
    cdef vec masks[3]
    cdef vec miss, rounding, weight, squares = splat(0)
    cdef size row = 0, i
    for i in range(3):
        weights[i] = misses[i] = splat(0)
    while row < batch.rows:
        prefetch_half(batch, row, ahead, 1)
        miss, rounding, weight = load(r + row), load(roundings + row), row_weights(batch, row)
        masks[1], masks[2] = less(rounding, miss), less(rounding, -miss)
        masks[0] = either(masks[1], masks[2])
        for i in range(3):
            weights[i] += where(masks[i], weight) if i else unless(masks[0], weight)
            misses[i] += where(masks[i], weight * miss) if i else unless(masks[0], weight * miss)
        squares += weight * (miss * miss)
        row += LANES
    for i in range(3):
        to.sums[i * to.groups * to.width + GROUP_WEIGHT] += lane_sum(weights[i])
        to.sums[i * to.groups * to.width + GROUP_MISS] += lane_sum(misses[i])
    to.sums[GROUP_ROWS] += batch.rows
    to.sums[GROUP_SQUARE] += lane_sum(squares)
    for i in range(GROUP_LOSSES, to.width):
        to.sums[i] += run_sum(fields + i * AUDIT_BATCH, batch.rows)


cdef inline void add_to_many(
    Table batch, size ahead, const double* r, const double* roundings, double* fields, const int32_t* groups, Records to
) noexcept nogil:
    cdef double timing[AUDIT_BATCH]
    cdef int32_t places[AUDIT_BATCH]
    cdef double four[4]
    cdef vec miss, rounding, weight, apart = splat(to.groups)
    cdef size row = 0, strip, quarter, i
    while row < batch.rows:
        miss, rounding, weight = load(r + row), load(roundings + row), row_weights(batch, row)
        store(timing + row, either(where(less(rounding, miss), apart), where(less(rounding, -miss), apart + apart)))
        store(fields + GROUP_WEIGHT * AUDIT_BATCH + row, weight)
        store(fields + GROUP_MISS * AUDIT_BATCH + row, weight * miss)
        store(fields + GROUP_SQUARE * AUDIT_BATCH + row, weight * (miss * miss))
        row += LANES
    for row in range(batch.rows):
        places[row] = groups[row] + <int32_t>timing[row]
    for strip in range(strip_count(batch.rows)):
        prefetch_half(batch, strip * STRIP, ahead, 1)
        for row in range(strip * STRIP, min((strip + 1) * STRIP, batch.rows)):
            for quarter in range(to.width // 4):
                for i in range(4):
                    four[i] = 1 if quarter == i == GROUP_ROWS else fields[(4 * quarter + i) * AUDIT_BATCH + row]
                add_four(to.sums + places[row] * to.width + 4 * quarter, four)


cdef inline void move_records(Records of, size group, double* kept, bint back) noexcept nogil:
    """A group's three records to `kept`, or back from there."""
    cdef size timing, i
    cdef double* record
    for timing in range(3):
        record = of.sums + (timing * of.groups + group) * of.width
        for i in range(of.width):
            if back:
                record[i] += kept[timing * of.width + i]
            else:
                kept[timing * of.width + i], record[i] = record[i], 0


def audit(block, const double[::1] weights, losses, bint with_largest, codes, const int64_t[::1] firsts):
    cdef Table table = table_of(block), batch
    cdef uint8_t[::1] loss_memory = losses_of(losses), split_memory = np.empty(len(codes) * sizeof(Split), np.uint8)
    cdef Loss* parsed = <Loss*>&loss_memory[0]
    cdef Split* splits = <Split*>&split_memory[0]
    cdef const uint8_t[::1] code_bytes
    cdef size count = len(losses), ways = len(codes), total = firsts[ways]
    cdef size width = (GROUP_LOSSES + count + 3) // 4 * 4, start = 0, spilled = 0, ahead, way, row, i
    for way in range(ways):
        splits[way] = Split(NULL, False, firsts[way])
        if codes[way] is not None:
            code_bytes = codes[way].view(np.uint8)
            splits[way] = Split(&code_bytes[0], codes[way].itemsize == 4, firsts[way])
    records, peaks = zeros_on_cache_line(3 * total * width), np.zeros(total if with_largest else 0)
    cdef double[::1] sums = records, largest = peaks, scratch = zeros_on_cache_line((2 + width) * AUDIT_BATCH)
    cdef double[:, ::1] spills = np.empty((ways * (table.rows // SPILL_ROWS), 3 * width))
    cdef int32_t[::1] owners = np.empty(spills.shape[0], np.int32)
    cdef double* r = &scratch[0]
    cdef double* roundings = r + AUDIT_BATCH
    cdef double* fields = r + 2 * AUDIT_BATCH
    cdef double* importance = fields + GROUP_WEIGHT * AUDIT_BATCH
    cdef int32_t groups[AUDIT_BATCH]
    cdef Records to = Records(&sums[0], total, width)
    cdef bint is_one
    with nogil:
        while start < table.rows:
            batch = rows_from(table, start, AUDIT_BATCH)
            measure_misses(batch, &weights[0], AUDIT_AHEAD, r, roundings)
            if count:
                store_row_weights(batch, importance)
            for i in range(count):
                store_row_losses(parsed[i], batch, r, roundings, importance, fields + (GROUP_LOSSES + i) * AUDIT_BATCH)
            for way in range(ways):
                is_one, ahead = find_groups(splits[way], start, batch.rows, groups), 0 if way else AUDIT_AHEAD
                for row in range(batch.rows if with_largest else 0):
                    i = groups[0 if is_one else row]
                    if fabs(r[row]) > largest[i]:
                        largest[i] = fabs(r[row])
                if is_one:
                    add_to_one(batch, ahead, r, roundings, fields, Records(to.sums + groups[0] * width, total, width))
                elif width == 4:
                    add_to_many(batch, ahead, r, roundings, fields, groups, Records(to.sums, total, 4))
                else:
                    add_to_many(batch, ahead, r, roundings, fields, groups, to)
                # A long sum, row by row, would lose digits. So now and then a row is picked by a hash, and its
                # group's records start afresh. A group's turn comes after some `SPILL_ROWS` of its own rows.
                if (start + batch.rows) % SPILL_ROWS == 0:
                    owners[spilled] = groups[0 if is_one else (spilled * 0x9E3779B97F4A7C15ULL >> 40) % AUDIT_BATCH]
                    move_records(to, owners[spilled], &spills[spilled, 0], False)
                    spilled += 1
            start += AUDIT_BATCH
        for i in range(spilled):
            move_records(to, owners[i], &spills[i, 0], True)
    return records.reshape(3, total, width), peaks

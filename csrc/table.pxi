# The kernel's view of a `Block`: strips of 16 rows, each holding its features, then the target, then
# the row weight if there is one. A scan reads one sequential stream, whatever the number of columns.
# The rows that pad the last strip are finite, and every loop masks them out.
# Categories lie beside the strips, as codes (codes.pxi).

cdef enum:
    BATCH = 512  # the most rows whose intermediate values are held on the stack
    NARROW = 4  # up to so many features, the hottest loops have a copy for each count


cdef struct Codes:
    const uint16_t* data  # in strips too: 16 codes for each category
    bint is_long  # whether each code takes 32 bits
    const double* scales  # laid out alike: what multiplies each level's weight. NULL stands for ones
    const int64_t* firsts  # each category's first slot, and then `levels`
    size categories
    size levels  # of all the categories together


cdef struct Table:
    const double* data
    size rows
    size features
    size pitch  # doubles from one strip to the next
    bint weighted
    size terms  # that a prediction adds up
    Codes codes


cdef Table table_of(block) except *:
    cdef const double[:, :, ::1] strips = block.strips
    cdef Table table
    table.data = &strips[0, 0, 0]
    table.rows = block.rows
    table.weighted = block.weighted
    table.features = strips.shape[1] - 1 - table.weighted
    table.pitch = strips.shape[1] * STRIP
    table.codes = codes_of(block.codes)
    table.terms = block.true_terms or table.features + table.codes.categories + 1
    return table


cdef inline size width_of(Table table) noexcept nogil:
    """How many weights a set has: one a level, one a feature, and the intercept."""
    return table.codes.levels + table.features + 1


cdef inline Table with_features(Table table, size features) noexcept nogil:
    """Tells the compiler how many there are."""
    table.features = features
    return table


cdef inline size strip_count(size rows) noexcept nogil:
    return (rows + STRIP - 1) // STRIP


cdef inline size offset_of(size pitch, size row) noexcept nogil:
    return <size>(<size_t>row // STRIP) * pitch + (row & (STRIP - 1))


cdef inline const double* row_at(Table table, size row) noexcept nogil:
    """The row's first column. Column j is `STRIP * j` further on."""
    return table.data + offset_of(table.pitch, row)


cdef inline Table rows_from(Table table, size start, size most) noexcept nogil:
    """At most `most` rows from `start`. To be read past its strip, that must begin one."""
    table.data, table.codes = row_at(table, start), codes_at(table.codes, start)
    table.rows = min(most, table.rows - start)
    return table


cdef inline size batch_rows(Table table) noexcept nogil:
    """How many rows can be read again from the first-level cache."""
    cdef size doubles = table.pitch + 4 * table.codes.categories + scale_pitch(table.codes)
    return STRIP * max(4, min(BATCH // STRIP, 2048 // doubles))


cdef inline void prefetch_half(Table table, size row, size ahead, int half) noexcept nogil:
    """At the start of a strip, ask for half of the strip `ahead` rows on, unless that is 0.

    A batch is gone through twice. With a half asked for each time, memory never stands idle.
    """
    cdef size i
    if ahead and row % STRIP == 0:
        for i in range(table.pitch // 16):
            prefetch(row_at(table, row), <size>(<size_t>ahead // STRIP) * table.pitch + 8 * (2 * i + half))
        if half == 0:
            prefetch_codes(codes_at(table.codes, row), ahead)


cdef inline void prefetch_tile(Table table, size row, int vectors) noexcept nogil:
    """With categories, looking up is slow enough to let memory stand idle."""
    cdef int v
    for v in range(vectors):
        prefetch_half(table, row + v * LANES, 16 * STRIP, 0)
        prefetch_half(table, row + v * LANES, 16 * STRIP, 1)


cdef inline vec is_live(size rows, size row) noexcept nogil:
    """A mask of the lanes, from `row` on, that are not padding."""
    return less(lane_numbers(), splat(rows - row))


cdef inline vec row_weights(Table table, size row) noexcept nogil:
    cdef vec weights = splat(1.0)
    if table.weighted:
        weights = load(row_at(table, row) + (table.features + 1) * STRIP)
    if row + LANES > table.rows:
        weights = where(is_live(table.rows, row), weights)
    return weights


cdef inline void store_row_weights(Table batch, double* weights) noexcept nogil:
    cdef size i
    for i in range(STRIP * strip_count(batch.rows) // LANES):
        store(weights + i * LANES, load(row_at(batch, i * LANES) + batch.pitch - STRIP) if batch.weighted else splat(1))
    for i in range(batch.rows, STRIP * strip_count(batch.rows)):
        weights[i] = 0


cdef inline vec column_or_one(Table table, size row, size weight) noexcept nogil:
    """What multiplies the weight: a feature, or 1 for the intercept. The table has no codes."""
    return load(row_at(table, row) + weight * STRIP) if weight < table.features else splat(1)


cdef inline Table padded_at(Table like, double* data, size rows) noexcept nogil:
    """The table of the rows that were written to `data`. This zeroes the rest of their last strip."""
    cdef size i, j
    for i in range(rows, STRIP * strip_count(rows)):
        for j in range(like.pitch // STRIP):
            data[offset_of(like.pitch, i) + j * STRIP] = 0
    like.data, like.rows = data, rows
    return like


cdef Table gather_rows(Table table, const int64_t* rows, size count, double* to, size first) noexcept nogil:
    """Copy `rows` into a table at `to`, from its row `first` on. With ascending rows, `to` may be the table itself."""
    cdef const double* source
    cdef double* target
    cdef size i, j, columns = table.pitch // STRIP
    for i in range(count):
        source, target = row_at(table, rows[i]), to + offset_of(table.pitch, first + i)
        if columns == 4:  # the loop below costs more than its copies when it is this short
            for j in range(4):
                target[j * STRIP] = source[j * STRIP]
        else:
            for j in range(columns):
                target[j * STRIP] = source[j * STRIP]
    return padded_at(table, to, first + count)


def gather(block, const int64_t[::1] rows, double[:, :, ::1] out, size first=0):
    cdef Table table = table_of(block)
    with nogil:
        gather_rows(table, &rows[0], rows.shape[0], &out[0, 0, 0], first)


ctypedef fused code:
    uint16_t
    int32_t


def gather_codes(const code[:, :, ::1] codes, const int64_t[::1] rows, code[:, :, ::1] out, size first=0):
    cdef size pitch = codes.shape[1] * STRIP, source, target, i, c
    with nogil:
        for i in range(rows.shape[0]):
            source, target = offset_of(pitch, rows[i]), offset_of(pitch, first + i)
            for c in range(codes.shape[1]):
                (&out[0, 0, 0])[target + c * STRIP] = (&codes[0, 0, 0])[source + c * STRIP]


cdef object zeros_on_cache_line(size count):
    cdef double[::1] memory = np.zeros(count + 8)
    cdef size skipped = on_cache_line(&memory[0]) - &memory[0]
    return memory.base[skipped : skipped + count]


def cache_line_offset(const double[::1] memory):
    return <char*>on_cache_line(<double*>&memory[0]) - <char*>&memory[0]

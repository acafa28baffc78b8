# The Gram matrix X' diag(q) X, whose unknowns are the levels and then the dense columns. A row has one level
# of the first category, so that block is diagonal, however many levels there are:
#
#     [ diagonal   border ]      border: pairs with the other levels, then sums of the dense columns
#     [ border'    rest   ]      rest: the other levels and the dense columns
#
# It lies in one flat array, so that two of them merge by adding. Only lower triangles are read and written.
# Without levels, that array is the plain square matrix.

cdef struct Layout:
    size levels
    size eliminated  # the first category's levels
    size others
    size dense
    size pitch  # the array begins with this much for each level: its sums of the dense columns, then its diagonal
    size among  # where the square of the other levels begins
    size pairs  # where the border's pairs begin
    size corner  # where the square of the dense columns begins
    size length
    # Only the pairs that occur, as compressed rows; or NULL, for every pair.
    const int64_t* starts
    const int32_t* partners
    const double* shares  # each level's share of the rows' weight; 0 if it does not move


cdef inline size level_pitch(size columns) noexcept nogil:
    return (columns + 4) // 4 * 4 if columns else 1


cdef Layout layout_of(pattern, size dense) except *:
    """It points into `pattern`, which must outlive it."""
    cdef Layout layout = Layout(0, 0, 0, dense, level_pitch(dense), 0, 0, 0, 0, NULL, NULL, NULL)
    cdef const double[::1] shares
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] partners
    if pattern is not None:
        shares, starts, partners = pattern.shares, pattern.starts, pattern.partners
        layout.levels, layout.eliminated, layout.shares = shares.shape[0], pattern.eliminated, &shares[0]
        layout.others = layout.levels - layout.eliminated
        if starts is not None:
            layout.starts, layout.partners = &starts[0], &partners[0]
    layout.among = layout.levels * layout.pitch
    layout.pairs = layout.among + layout.others * layout.others
    layout.corner = layout.pairs + first_pair(layout, layout.eliminated)
    layout.length = layout.corner + dense * dense
    return layout


cdef inline double share_of(Layout layout, size unknown) noexcept nogil:
    """The mean square of its column. The dense columns are orthonormal."""
    return layout.shares[unknown] if unknown < layout.levels else 1


cdef inline size gram_rows(size columns) noexcept nogil:
    """How many rows to take at once: few enough for the second-level cache, enough to pay for adding up lanes."""
    return STRIP * max(8, min(BATCH // STRIP, 4096 // max(columns, 1)))


cdef void add_dense_gram(Table batch, const double* factors, double* out) noexcept nogil:
    cdef vec sums[GRAM_TILE * GRAM_TILE]
    cdef vec scaled[GRAM_TILE]
    cdef size down[GRAM_TILE]
    cdef size across[GRAM_TILE]
    cdef size count = batch.features, i = 0, j, strip, v
    cdef int a, b
    cdef const double* x
    cdef vec value
    while i < count:
        j = 0
        while j <= i:
            for a in range(GRAM_TILE):  # a tile over the edge repeats the last column
                down[a], across[a] = min(i + a, count - 1) * STRIP, min(j + a, count - 1) * STRIP
                for b in range(GRAM_TILE):
                    sums[a * GRAM_TILE + b] = splat(0)
            for strip in range(strip_count(batch.rows)):
                for v in range(STRIP_VECTORS):
                    x, value = batch.data + strip * batch.pitch + v * LANES, load(factors + strip * STRIP + v * LANES)
                    for a in range(GRAM_TILE):
                        scaled[a] = value * load(x + down[a])
                    for b in range(GRAM_TILE):
                        value = load_once(x + across[b])
                        for a in range(GRAM_TILE):
                            sums[a * GRAM_TILE + b] = vfma(scaled[a], value, sums[a * GRAM_TILE + b])
            for a in range(GRAM_TILE):
                for b in range(GRAM_TILE):
                    if j + b <= i + a < count:
                        out[(i + a) * count + j + b] += lane_sum(sums[a * GRAM_TILE + b])
            j += GRAM_TILE
        i += GRAM_TILE


cdef inline void store_products(
    Table strip, size column, size columns, const double* factors, double* out
) noexcept nogil:
    """For one strip. The column after the last of `columns` is the level's own."""
    cdef size v
    for v in range(STRIP_VECTORS):
        store(out + v * LANES, load(factors + v * LANES) * (
            load(strip.data + column * STRIP + v * LANES) if column < columns else splat(1)
        ))


cdef inline void add_level_products_as(
    bint is_scaled, Table batch, size columns, const double* factors, double* out
) noexcept nogil:
    cdef double products[4 * STRIP]
    cdef double four[4]
    cdef double own[4]
    cdef size pitch = level_pitch(columns), start, first, c, i, j
    cdef double* to
    cdef Table strip
    for start in range(0, batch.rows, 16):
        strip = rows_from(batch, start, STRIP)
        for first in range(0, pitch, 4):
            for j in range(4):
                store_products(strip, first + j, columns, factors + start, products + j * STRIP)
            for i in range(STRIP):  # the padding has factors of zero
                for j in range(4):
                    four[j] = products[j * STRIP + i]
                    if is_scaled:
                        own[j] = 0 if first + j < columns else four[j]
                        four[j] -= own[j]
                for c in range(strip.codes.categories):
                    to = out + code_of(strip.codes, c * STRIP + i) * pitch + first
                    if not is_scaled:
                        add_four(to, four)
                    elif pitch > 1:
                        add_four_scaled(to, four, own, strip.codes.scales[c * STRIP + i])
                    else:
                        to[0] += own[0] * strip.codes.scales[c * STRIP + i] * strip.codes.scales[c * STRIP + i]


cdef void add_level_products(Table batch, size columns, const double* factors, double* out) noexcept nogil:
    """For each level, add up the factors times its rows' first `columns` columns, and then times its own column."""
    if batch.codes.scales:
        add_level_products_as(True, batch, columns, factors, out)
    elif columns:
        add_level_products_as(False, batch, columns, factors, out)
    else:
        add_by_level(batch, factors, False, False, out, 1)


cdef inline size pair_at(Layout layout, size level, size other) noexcept nogil:
    """The place of the entry for two levels, of which `level` has the earlier category."""
    cdef size low, span, half
    other -= layout.eliminated
    if level >= layout.eliminated:
        return layout.among + other * layout.others + level - layout.eliminated
    if not layout.starts:
        return layout.pairs + level * layout.others + other
    low, span = layout.starts[level], layout.starts[level + 1] - layout.starts[level]
    while span > 1:
        half = span // 2
        low = low + half if layout.partners[low + half] <= other else low
        span -= half
    return layout.pairs + low


cdef inline void store_pair_places(Codes codes, Layout layout, size a, size b, size rows, size* places) noexcept nogil:
    """For the categories a < b, in one strip."""
    cdef size i
    if a == 0 and layout.starts:
        for i in range(rows):
            places[i] = pair_at(layout, code_of(codes, i), code_of(codes, b * STRIP + i))
        return
    cdef size first = (layout.among - layout.eliminated * layout.others if a else layout.pairs) - layout.eliminated
    cdef size down = (b if a else 0) * STRIP, across = (a if a else b) * STRIP
    cdef uint64_t pitch = <uint32_t>layout.others  # products of 32 bits go into vectors
    for i in range(STRIP):
        places[i] = first + <uint32_t>code_of(codes, down + i) * pitch + code_of(codes, across + i)


cdef inline double scale_product(bint is_scaled, Codes codes, size a, size b, size row) noexcept nogil:
    return codes.scales[a * STRIP + row] * codes.scales[b * STRIP + row] if is_scaled else 1


cdef void add_level_pairs(Table batch, Layout layout, const double* factors, double* out) noexcept nogil:
    cdef size places[STRIP]
    cdef size strip, rows, a, b, i
    cdef Codes codes
    for strip in range(strip_count(batch.rows)):
        codes, rows = codes_at(batch.codes, strip * STRIP), min(<size>STRIP, batch.rows - strip * STRIP)
        for a in range(codes.categories):
            for b in range(a + 1, codes.categories):
                store_pair_places(codes, layout, a, b, rows, places)
                for i in range(rows):
                    out[places[i]] += factors[strip * STRIP + i] * scale_product(codes.scales != NULL, codes, a, b, i)


cdef void add_gram(Table batch, Layout layout, const double* factors, double* out) noexcept nogil:
    batch.features = layout.dense
    add_dense_gram(batch, factors, out + layout.corner)
    if layout.levels:
        add_level_products(batch, layout.dense, factors, out)
        add_level_pairs(batch, layout, factors, out)


def gram(block, pattern, size dense, const double[::1] factors):
    cdef Table table = table_of(block)
    cdef Layout layout = layout_of(pattern, dense)
    cdef size step = gram_rows(dense), start = 0
    result = zeros_on_cache_line(layout.length)
    cdef double[::1] out = result
    with nogil:
        while start < table.rows:
            add_gram(rows_from(table, start, step), layout, &factors[start], &out[0])
            start += step
    return result


def gram_length(pattern, size dense):
    return layout_of(pattern, dense).length


def gram_diagonal(pattern, gram):
    return gram[: layout_of(pattern, 0).levels].copy()


def level_sums(block, const double[::1] factors):
    cdef Table table = table_of(block)
    cdef size columns = table.features + 1, pitch = level_pitch(columns)
    result = zeros_on_cache_line(table.codes.levels * pitch)
    cdef double[::1] out = result
    with nogil:
        add_level_products(table, columns, &factors[0], &out[0])
    return result.reshape(-1, pitch)[:, :columns]


cdef inline void add_level_leverages_as(
    bint is_scaled, Table batch, Layout layout, const double* inverse, double* out
) noexcept nogil:
    cdef double totals[STRIP]
    cdef size places[STRIP]
    cdef size strip, rows, a, b, i
    cdef Codes codes
    for strip in range(strip_count(batch.rows)):
        codes, rows = codes_at(batch.codes, strip * STRIP), min(<size>STRIP, batch.rows - strip * STRIP)
        memset(totals, 0, sizeof(totals))
        for a in range(codes.categories):
            for i in range(rows):
                totals[i] += inverse[code_of(codes, a * STRIP + i)] * scale_product(is_scaled, codes, a, a, i)
            for b in range(a + 1, codes.categories):
                store_pair_places(codes, layout, a, b, rows, places)
                for i in range(rows):
                    totals[i] += 2 * inverse[places[i]] * scale_product(is_scaled, codes, a, b, i)
        for i in range(STRIP):
            out[strip * STRIP + i] += max(totals[i], 0.0)


cdef void add_level_leverages(Table batch, Layout layout, const double* inverse, double* out) noexcept nogil:
    """x' G^-1 x for each row's levels. `inverse` has the entries of G^-1 where G has any, and no dense columns."""
    if batch.codes.scales:
        add_level_leverages_as(True, batch, layout, inverse, out)
    else:
        add_level_leverages_as(False, batch, layout, inverse, out)


cdef inline double dot(const double* a, const double* b, size count) noexcept nogil:
    cdef vec even = splat(0), odd = splat(0)
    cdef double rest = 0
    cdef size i = 0
    while i + 2 * LANES <= count:
        even, odd = vfma(load(a + i), load(b + i), even), vfma(load(a + i + LANES), load(b + i + LANES), odd)
        i += 2 * LANES
    if i:
        rest = lane_sum(even + odd)
    while i < count:
        rest += a[i] * b[i]
        i += 1
    return rest


cdef inline void add_multiple(double* to, double factor, const double* source, size count) noexcept nogil:
    cdef size i
    for i in range(count):
        to[i] += factor * source[i]


cdef inline size first_pair(Layout layout, size level) noexcept nogil:
    return layout.starts[level] if layout.starts else level * layout.others


cdef inline double border_dot(Layout layout, const double* gram, size level, const double* rest) noexcept nogil:
    """An eliminated level's row of the border, times the other unknowns."""
    cdef size first = first_pair(layout, level), i
    cdef double total = dot(gram + level * layout.pitch, rest + layout.others, layout.dense)
    if not layout.starts:
        return total + dot(gram + layout.pairs + first, rest, layout.others)
    for i in range(first, layout.starts[level + 1]):
        total += gram[layout.pairs + i] * rest[layout.partners[i]]
    return total


cdef inline void add_border(Layout layout, const double* gram, size level, double factor, double* rest) noexcept nogil:
    """Add a multiple of that row."""
    cdef size first = first_pair(layout, level), i
    add_multiple(rest + layout.others, factor, gram + level * layout.pitch, layout.dense)
    if not layout.starts:
        add_multiple(rest, factor, gram + layout.pairs + first, layout.others)
        return
    for i in range(first, layout.starts[level + 1]):
        rest[layout.partners[i]] += factor * gram[layout.pairs + i]


cdef inline double own_entry(Layout layout, const double* gram, size unknown) noexcept nogil:
    """On the diagonal."""
    if unknown < layout.levels:
        return gram[unknown * layout.pitch + layout.dense]
    return gram[layout.corner + (unknown - layout.levels) * (layout.dense + 1)]


cdef inline void add_symmetric_product(
    const double* lower, size count, const double* x, double* out
) noexcept nogil:
    """Without the diagonal."""
    cdef size i
    for i in range(count):
        out[i] += dot(lower + i * count, x, i)
        add_multiple(out, x[i], lower + i * count, i)


cdef void add_product(Layout layout, const double* gram, const double* x, double* out) noexcept nogil:
    """Add G x."""
    cdef size first = layout.eliminated, levels = layout.levels, i
    for i in range(levels + layout.dense):
        out[i] += own_entry(layout, gram, i) * x[i]
    for i in range(first):
        out[i] += border_dot(layout, gram, i, x + first)
        add_border(layout, gram, i, x[i], out + first)
    for i in range(first, levels):
        out[i] += dot(gram + i * layout.pitch, x + levels, layout.dense)
        add_multiple(out + levels, x[i], gram + i * layout.pitch, layout.dense)
    add_symmetric_product(gram + layout.among, layout.others, x + first, out + first)
    add_symmetric_product(gram + layout.corner, layout.dense, x + levels, out + levels)


def gram_times(pattern, size dense, const double[::1] gram, const double[::1] x):
    cdef Layout layout = layout_of(pattern, dense)
    result = np.zeros(x.shape[0])
    cdef double[::1] out = result
    with nogil:
        add_product(layout, &gram[0], &x[0], &out[0])
    return result

# A category is one small integer a row: the slot of its level's weight in a set. With the zones A, B and C
# in slots 0 to 2, the rows (B, A, B) are the codes (1, 0, 1), and stand for three columns of 0 and 1:
#
#     X w   looks weights up:        (w[1], w[0], w[1])
#     X' v  adds into the levels:    (v[1], v[0] + v[2], 0)
#
# X' diag(q) X is in gram.pxi. Every level has a slot, so that no loop asks which one is the baseline.
# For a slope by level, each code has a scale: the row's entry in its level's column, in place of the 1.


cdef inline Codes no_codes() noexcept nogil:
    return Codes(NULL, False, NULL, NULL, 0, 0)


cdef inline Table without_codes(Table table) noexcept nogil:
    """For a table that has none: told so in constants, the compiler drops all code for them."""
    table.codes = no_codes()
    return table


cdef Codes codes_of(codes) except *:
    cdef Codes found = no_codes()
    if codes is None:
        return found
    cdef const uint16_t[:, :, ::1] strips = codes.strips.view(np.uint16)
    cdef const double[:, :, ::1] scales = codes.scales
    cdef const int64_t[::1] firsts = codes.firsts
    found = Codes(&strips[0, 0, 0], strips.shape[2] > STRIP, NULL, &firsts[0], strips.shape[1], firsts[strips.shape[1]])
    if scales is not None:
        found.scales = &scales[0, 0, 0]
    return found


cdef inline size code_of(Codes codes, size at) noexcept nogil:
    return (<const int32_t*>codes.data)[at] if codes.is_long else codes.data[at]


cdef inline Codes codes_on(Codes codes, size offset) noexcept nogil:
    if codes.categories:
        codes.data += offset << codes.is_long
        if codes.scales:
            codes.scales += offset
    return codes


cdef inline Codes codes_at(Codes codes, size row) noexcept nogil:
    """The row's first code. That of category c is `STRIP * c` further on."""
    return codes_on(codes, offset_of(codes.categories * STRIP, row))


cdef inline size scale_pitch(Codes codes) noexcept nogil:
    return codes.categories * STRIP if codes.scales else 0


cdef inline void prefetch_codes(Codes codes, size ahead) noexcept nogil:
    cdef size pitch = codes.categories * 4 << codes.is_long, line  # in doubles
    for line in range((pitch + 7) >> 3):
        prefetch(<const double*>codes.data, <size>(<size_t>ahead // STRIP) * pitch + 8 * line)
    for line in range(scale_pitch(codes) >> 3):
        prefetch(codes.scales, <size>(<size_t>ahead // STRIP) * scale_pitch(codes) + 8 * line)


cdef inline vec of_levels(Codes codes, size at, const double* values) noexcept nogil:
    """The `values` of the levels of a vector of codes."""
    if codes.is_long:
        return look_up(values, <const int32_t*>codes.data + at)
    return look_up_short(values, codes.data + at)


cdef inline void add_category_terms(
    int room, Codes codes, size c, const double* weights, int vectors, bint measured, vec* out, vec* sizes
) noexcept nogil:
    """With the weights on a shelf of that `room`, unless it is 0."""
    cdef vec shelf[4]
    cdef vec term
    cdef size first = codes.firsts[c], at
    cdef int v
    shelve(shelf, weights + first, codes.firsts[c + 1] - first if room else 0, room)
    for v in range(vectors):
        at = c * STRIP + offset_of(codes.categories * STRIP, v * LANES)
        term = from_shelf(shelf, codes.data + at, first, room) if room else of_levels(codes, at, weights)
        if codes.scales:
            term *= load(codes.scales + at)
        out[v] += term
        if measured:
            sizes[v] += vabs(term)


cdef inline void add_level_terms(
    Codes codes, const double* weights, int vectors, bint measured, vec* out, vec* sizes
) noexcept nogil:
    """X w for a tile's vectors of rows. If `measured`, also the sizes of its terms."""
    cdef size c, levels
    for c in range(codes.categories):
        levels = codes.firsts[c + 1] - codes.firsts[c]
        if not SHELF or codes.is_long or levels > SHELF:
            add_category_terms(0, codes, c, weights, vectors, measured, out, sizes)
        elif 2 * levels > SHELF:
            add_category_terms(SHELF, codes, c, weights, vectors, measured, out, sizes)
        else:
            add_category_terms(SHELF // 2, codes, c, weights, vectors, measured, out, sizes)


cdef inline void add_by_level(
    Table batch, const double* factors, bint absolute, bint compensated, double* sums, size stride
) noexcept nogil:
    """X' v, or |X|' v. A level's sum is at `stride` times its slot; if `compensated`, its carry follows it."""
    cdef size strip, c, i, at
    cdef Codes codes
    cdef double term
    for strip in range(strip_count(batch.rows) if batch.codes.categories else 0):
        codes = codes_at(batch.codes, strip * STRIP)
        for c in range(codes.categories):
            for i in range(STRIP):  # the padding has factors of zero
                at, term = c * STRIP + i, factors[strip * STRIP + i]
                if codes.scales:
                    term *= fabs(codes.scales[at]) if absolute else codes.scales[at]
                if compensated:
                    add_compensated(sums + stride * code_of(codes, at), term)
                else:
                    sums[stride * code_of(codes, at)] += term

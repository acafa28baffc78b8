# Copies some lanes of each vector of rows to the end of a table, with no branch and only aligned stores.
# One shuffle brings the chosen lanes together, and turns them so that they follow the rows already there.
# What wraps round starts the next vector.


cdef struct Choice:
    uint8_t lanes[2 * LANES]  # the chosen ones first; written twice, so that an offset turns them
    uint8_t count


cdef Choice CHOICES[(1 << LANES) + 1]  # by mask; `lane_order` may read a little past an entry


cdef void list_choices() noexcept nogil:
    cdef int bits, lane
    cdef Choice* choice
    for bits in range(1 << LANES):
        choice = &CHOICES[bits]
        for lane in range(LANES):
            if bits >> lane & 1:
                choice.lanes[choice.count] = choice.lanes[LANES + choice.count] = lane
                choice.count += 1


list_choices()


cdef inline size append_lanes(
    const double* rows, size columns, uint64_t bits, double* to, size count
) noexcept nogil:
    """Append to the `count` rows at `to`, and return the new count. It may write a vector past the new end."""
    cdef size filled = count & (LANES - 1), j
    cdef vec order = lane_order(CHOICES[bits].lanes + LANES - filled), turned
    cdef double* last = to + offset_of(columns * STRIP, count - filled)
    cdef double* following = to + offset_of(columns * STRIP, count - filled + LANES)
    for j in range(columns):
        turned = permuted(load(rows + j * STRIP), order)
        store(last + j * STRIP, spliced(load(last + j * STRIP), turned, filled))
        store(following + j * STRIP, turned)
    return count + CHOICES[bits].count


cdef inline size append_rows(
    Table batch, const uint8_t* masks, bint are_few, size ahead, double* to, size count
) noexcept nogil:
    """Those whose bit is set, with a mask for each vector. Prefetches half of each strip, `ahead` rows on."""
    cdef size row = 0, columns = batch.pitch // STRIP
    cdef int v
    while row + STRIP <= batch.rows:
        prefetch_half(batch, row, ahead, 1)
        for v in range(STRIP_VECTORS):
            if masks[v] | (not are_few):  # only among few is this branch foreseeable
                count = append_lanes(row_at(batch, row) + v * LANES, columns, masks[v], to, count)
        row += STRIP
        masks += STRIP_VECTORS
    while row < batch.rows:
        count = append_lanes(row_at(batch, row), columns, masks[0] & mask_bits(is_live(batch.rows, row)), to, count)
        row += LANES
        masks += 1
    return count

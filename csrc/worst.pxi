# The rows that carry most of the loss, kept in a heap whose root is the first to be pushed out.

cdef struct Entry:
    double loss
    double miss
    double row


cdef inline bint ranks_lower(Entry a, Entry b) noexcept nogil:
    return a.loss < b.loss or (a.loss == b.loss and a.row > b.row)


cdef void replace_root(Entry* heap, size count, Entry entry) noexcept nogil:
    cdef size at = 0, child = 1
    while child < count:
        if child + 1 < count and ranks_lower(heap[child + 1], heap[child]):
            child += 1
        if not ranks_lower(heap[child], entry):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = entry


def worst(block, const double[::1] weights, loss, size top):
    cdef Table table = table_of(block), batch
    cdef Loss settings = loss_of(loss)
    cdef double r[BATCH]
    cdef double roundings[BATCH]
    cdef double values[LANES]
    cdef size count = min(top, table.rows), step = batch_rows(table), start = 0, row, i
    totals, entries = np.zeros(3), np.full((count, 3), -1.0)
    cdef double[::1] out = totals
    cdef double[:, ::1] entry_view = entries
    cdef Entry* heap = <Entry*>&entry_view[0, 0]
    cdef vec total, early, late, miss, rounding, weight, value
    with nogil:
        while start < table.rows:
            batch, row = rows_from(table, start, step), 0
            measure_misses(batch, &weights[0], step, r, roundings)
            total = early = late = splat(0)
            while row < batch.rows:
                prefetch_half(batch, row, step, 1)
                miss, rounding, weight = load(r + row), load(roundings + row), row_weights(batch, row)
                early += where(less(rounding, miss), weight)
                late += where(less(rounding, -miss), weight)
                value = where(less(rounding, vabs(miss)), local(settings, miss, rounding).value)
                value = per_target(settings, batch, row, value)
                if settings.shape != LARGEST:
                    value *= weight
                total += value
                if mask_bits(less(splat(heap[0].loss), value)):
                    store(values, value)
                    for i in range(min(<size>LANES, batch.rows - row)):
                        if values[i] > heap[0].loss:
                            replace_root(heap, count, Entry(values[i], r[row + i], start + row + i))
                row += LANES
            out[0] += lane_sum(total)
            out[1] += lane_sum(early)
            out[2] += lane_sum(late)
            start += step
    return totals, entries

# The rule by which a `Dual` (solvers/dual.py) gives each row a multiplier for each term of the loss.

cdef struct Rule:
    const double* anchor
    const double* shift  # or NULL
    const double* tilt   # or NULL
    double blur


cdef const double* first_or_null(const double[::1] vector) except? NULL:
    if vector is None:
        return NULL
    return &vector[0]


cdef Rule rule_of(dual) except *:
    """It points into `dual`, which must outlive it."""
    return Rule(first_or_null(dual.anchor), first_or_null(dual.shift), first_or_null(dual.tilt), dual.blur)


cdef struct Anchored:  # a batch of rows, as the rule reads them
    double misses[BATCH]
    double roundings[BATCH]
    double shifts[BATCH]
    double tilts[BATCH]


cdef inline void anchor_rows(Table batch, Rule rule, size ahead, Anchored* rows) noexcept nogil:
    if rule.tilt:
        measure_misses(batch, rule.anchor, ahead, rows.misses, rows.roundings)
        project_rows(batch, rule.tilt, 1, width_of(batch), rows.tilts, STRIP)
    else:
        plain_misses(batch, rule.anchor, ahead, rows.misses)
    if rule.shift:
        project_rows(batch, rule.shift, 1, width_of(batch), rows.shifts, STRIP)


cdef inline vec is_tied(Rule rule, const Anchored* rows, size row, vec t) noexcept nogil:
    return less(vabs(t), vfma(splat(4), load(rows.roundings + row), splat(rule.blur)))


cdef inline void store_multipliers(Term term, Rule rule, const Anchored* rows, size padded, double* out) noexcept nogil:
    cdef size i
    cdef vec t, share
    if term.kind == KINK and rule.tilt:
        for i in range(padded // LANES):
            t = load(rows.misses + i * LANES) - splat(term.knot)
            share = clip(splat(0.5) + load(rows.tilts + i * LANES), 0, 1)
            share = vfma(splat(term.high - term.low), share, splat(term.low))
            store(out + i * LANES, choose(is_tied(rule, rows, i * LANES, t), share, term_slope(&term, t)))
    elif term.kind == KINK:
        for i in range(padded // LANES):
            store(out + i * LANES, term_slope(&term, load(rows.misses + i * LANES) - splat(term.knot)))
    else:
        for i in range(padded // LANES):
            t = load(rows.misses + i * LANES) - splat(term.knot)
            if rule.shift:
                t += where(is_inside(&term, t), load(rows.shifts + i * LANES))
            store(out + i * LANES, term_slope(&term, t))


def multipliers(block, loss, dual):
    cdef Table table = table_of(block), batch
    cdef Loss settings = loss_of(loss)
    cdef Rule rule = rule_of(dual)
    cdef Anchored rows
    cdef const Term* term
    cdef size step = batch_rows(table), start = 0, row, k
    result = np.zeros((2, settings.count, STRIP * strip_count(table.rows)))
    cdef double[:, :, ::1] out = result
    cdef vec t, live
    with nogil:
        while start < table.rows:
            batch = rows_from(table, start, step)
            anchor_rows(batch, rule, step, &rows)
            for k in range(settings.count):
                term, row = settings.terms + k, 0
                store_multipliers(term[0], rule, &rows, STRIP * strip_count(batch.rows), &out[0, k, start])
                while row < STRIP * strip_count(batch.rows):
                    t, live = load(rows.misses + row) - splat(term.knot), is_live(batch.rows, row)
                    store(&out[0, k, start + row], where(live, load(&out[0, k, start + row])))
                    if term.kind == BEND:
                        store(&out[1, k, start + row], where(live, where(is_inside(term, t), splat(1))))
                    elif rule.tilt:
                        store(&out[1, k, start + row], where(live, where(is_tied(rule, &rows, row, t), splat(1))))
                    row += LANES
            start += step
    return result[0], result[1]

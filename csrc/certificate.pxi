# The sums that solvers/certificate.py judges. For a term with slopes from L to U, and curvature k if it is
# a bend, any multiplier a in [L, U] gives the minorant a t - a^2 / (2 k): the Fenchel-Young inequality.

cdef enum:
    SCORE = 0       # the loss, by the tile
    BOUND = 1       # the minorants
    SLACK = 2       # what the loss has over them, beyond each row's own rounding
    ALLOWANCE = 3   # what that rounding can do to the loss
    MULTIPLIERS = 4  # their sizes
    TOTALS = 5


cdef struct Listed:  # the rows whose multipliers are given outright
    const int64_t* rows
    const double* multipliers  # one for each term, row after row
    size count


cdef struct Judged:  # a batch of rows
    double misses[BATCH]
    double roundings[BATCH]
    double weights[BATCH]
    double of_term[BATCH]  # multipliers
    double of_row[BATCH]   # their weighted sum
    double sizes[BATCH]    # and that of their sizes


cdef inline void add_minorants(
    int kind, bint touches, Term term, Table batch, bint is_first, Judged* rows, double* totals
) noexcept nogil:
    """If the minorants `touch`, each multiplier is the slope at the row's own miss, and needs no looking up."""
    cdef size row = 0, padded = STRIP * strip_count(batch.rows), ahead = batch_rows(batch) * is_first
    cdef vec zero = splat(0), bound = zero, slack = zero, allowance = zero, multipliers = zero
    cdef vec half = splat(0.5 / term.size), t, a, slope, weight, rounding, gap, weighted
    term.kind = kind
    while row < padded:
        prefetch_half(batch, row, ahead, 1)
        t, weight = load(rows.misses + row) - splat(term.knot), load(rows.weights + row)
        slope, rounding = term_slope(&term, t), splat(4) * load(rows.roundings + row)
        a = slope if touches else clip(load(rows.of_term + row), term.size * term.low, term.size * term.high)
        weighted = weight * a
        bound = vfma(weighted, t if kind == KINK else t - half * a, bound)
        if not touches:
            gap = (slope - a) * (t if kind == KINK else t - half * (slope + a))
            gap -= vfma(splat(16 * DBL_EPSILON), slope * t, vabs(slope - a) * rounding)
            slack = vfma(weight, vmax(gap, zero), slack)
        rounding *= weight
        allowance = vfma(vmax(vabs(slope), vabs(a)), rounding, allowance)
        multipliers += vabs(weighted)
        store(rows.of_row + row, weighted if is_first else weighted + load(rows.of_row + row))
        store(rows.sizes + row, vabs(weighted) if is_first else vabs(weighted) + load(rows.sizes + row))
        row += LANES
    totals[BOUND] += lane_sum(bound)
    totals[SLACK] += lane_sum(slack)
    totals[ALLOWANCE] += lane_sum(allowance)
    totals[MULTIPLIERS] += lane_sum(multipliers)


cdef inline void add_balance(Table batch, size weight, const Judged* rows, double* sums) noexcept nogil:
    """The slope by one weight, in a compensated sum; and the sizes of that slope's terms."""
    cdef vec slopes[STRIP_VECTORS]
    cdef vec sizes[STRIP_VECTORS]
    cdef vec x
    cdef size strip, v
    for v in range(STRIP_VECTORS):
        slopes[v] = sizes[v] = splat(0)
    for strip in range(strip_count(batch.rows)):
        for v in range(STRIP_VECTORS):
            x = splat(1)
            if weight < batch.features:
                x = load(batch.data + strip * batch.pitch + weight * STRIP + v * LANES)
            slopes[v] = vfma(x, load(rows.of_row + strip * STRIP + v * LANES), slopes[v])
            sizes[v] = vfma(vabs(x), load(rows.sizes + strip * STRIP + v * LANES), sizes[v])
    for v in range(1, STRIP_VECTORS):
        slopes[0], sizes[0] = slopes[0] + slopes[v], sizes[0] + sizes[v]
    add_compensated(sums, lane_sum(slopes[0]))
    sums[2] += lane_sum(sizes[0])


cdef size add_certificate(
    Table batch, size start, Loss loss, const double* weights, Rule rule, Listed listed, const int64_t[::1] columns,
    double* totals, double* by_weight
) noexcept nogil:
    """Returns how many of the listed rows lay in the batch."""
    cdef Anchored anchored
    cdef Judged rows
    cdef size padded = STRIP * strip_count(batch.rows), inside = 0, k, i
    while inside < listed.count and listed.rows[inside] < start + batch.rows:
        inside += 1
    measure_misses(batch, weights, batch_rows(batch), rows.misses, rows.roundings)
    cdef bint touches = rule.anchor == weights and not (rule.shift or rule.tilt or inside or loss.kinks)
    if not touches:
        anchor_rows(batch, rule, 0, &anchored)
    store_row_weights(batch, rows.weights)
    for k in range(loss.count):
        if touches:
            add_minorants(BEND, True, loss.terms[k], batch, k == 0, &rows, totals)
            continue
        store_multipliers(loss.terms[k], rule, &anchored, padded, rows.of_term)
        for i in range(inside):
            rows.of_term[listed.rows[i] - start] = listed.multipliers[i * loss.count + k]
        if k < loss.kinks:
            add_minorants(KINK, False, loss.terms[k], batch, k == 0, &rows, totals)
        else:
            add_minorants(BEND, False, loss.terms[k], batch, k == 0, &rows, totals)
    add_by_level(batch, rows.of_row, False, True, by_weight, 3)
    add_by_level(batch, rows.sizes, True, False, by_weight + 2, 3)
    for i in range(columns.shape[0]):
        add_balance(batch, columns[i] - batch.codes.levels, &rows, by_weight + 3 * columns[i])
    return inside


def certificate(
    block, const double[::1] weights, loss, dual, const int64_t[::1] rows, const double[:, ::1] given,
    const int64_t[::1] columns
):
    cdef Table table = table_of(block), tile
    cdef Loss settings = loss_of(loss)
    cdef Rule rule = rule_of(dual)
    cdef Listed listed = Listed(&rows[0], &given[0, 0], rows.shape[0])
    cdef size step = batch_rows(table), start = 0, part, done
    result = np.zeros(TOTALS + 3 * width_of(table))
    cdef double[::1] out = result
    with nogil:
        while start < table.rows:  # in the tile's own batches, so that the score has the bits of `score`
            tile, part = rows_from(table, start, tile_rows(table)), 0
            while part < tile.rows:
                done = add_certificate(
                    rows_from(tile, part, step), start + part, settings, &weights[0], rule, listed, columns,
                    &out[0], &out[TOTALS]
                )
                listed = Listed(listed.rows + done, listed.multipliers + done * settings.count, listed.count - done)
                part += step
            score_rows(tile, settings, &weights[0], 1, &out[SCORE], 0)
            start += tile.rows
    return result

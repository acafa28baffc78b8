# A quicker tile for many sets, under a loss with one kink at zero. It takes two rows at a time:
#
#     |a| + |b| = max(|a + b|, |a - b|)
#
# Misses are linear in the rows, so the rows' sum and difference are made once, for all the sets. A pair then needs
# three operations beside its multiply-adds, where two rows need six. Unequal slopes add a multiple of a + b.
#
# Each row of a pair gets the rounding of both. So a total is accepted only if a bound on its rounding is below
# 1e-12 of it. Any other set, such as a perfect one, is left to the plain tile from then on.

cdef enum:
    MOST_PAIRED = 14  # features


cdef struct Pairing:
    uint8_t* is_plain  # by set
    const double* largest  # each weight's greatest size among the sets
    double elsewhere  # the least that rows outside this table add to each set's total, for each row in it


cdef struct Pairs:
    const double* data  # strips in which vectors of sums and of differences take turns; the target is negated
    size strips
    const double* upcoming  # the next batch, which is fetched a share at a time


cdef inline bint pairing_pays(Table table, Loss loss, size sets) noexcept nogil:
    if table.codes.categories or not 0 < table.features <= MOST_PAIRED or table.rows < 8 * STRIP:
        return False
    if loss.shape == ABSOLUTE:  # the plain tile is nearer the limit here
        return sets >= 40 and not table.weighted and (LANES == 8 or table.features <= 3)
    # Between slopes that differ more, the two sums cancel so far that many sets would be scored twice.
    return loss.shape == TWO_SLOPES and sets >= 24 and max(loss.early, loss.late) < 20 * min(loss.early, loss.late)


cdef inline void pair_up(Table batch, size features, bint weighted, double* to, double* sizes) noexcept nogil:
    """For whole strips. Row weights multiply their rows, and their own column then serves the intercept."""
    cdef vec totals[MOST_PAIRED + 2]
    cdef size columns = features + 1 + weighted, strip, at, j
    cdef vec a, b
    cdef int v
    for j in range(columns):
        totals[j] = splat(0)
    for strip in range(batch.rows // STRIP):
        for v in range(STRIP_VECTORS // 2):
            at = strip * columns * STRIP + 2 * v * LANES
            for j in range(columns):
                a, b = load(batch.data + at + j * STRIP), load(batch.data + at + j * STRIP + LANES)
                if weighted and j <= features:
                    a *= load(batch.data + at + (features + 1) * STRIP)
                    b *= load(batch.data + at + (features + 1) * STRIP + LANES)
                if j == features:
                    a, b = -a, -b
                store(to + at + j * STRIP, a + b)
                store(to + at + j * STRIP + LANES, a - b)
                totals[j] += larger_size(a + b, a - b)
    for j in range(columns):
        sizes[j] = lane_sum(totals[j]) + batch.rows * DBL_MIN  # the second term is for underflow
    if not weighted:
        sizes[features + 1] = batch.rows


cdef inline void pair_tile(
    Pairs pairs, const double* weights, int sets, size features, bint weighted, bint skewed, double* absolute,
    double* signed_
) noexcept nogil:
    """For each set, the sum of the misses' sizes and, if `skewed`, of the misses themselves."""
    cdef vec r[2 * TILE_SETS]
    cdef vec sizes[TILE_SETS]
    cdef vec sums[TILE_SETS]
    cdef vec target, row_weight
    cdef double intercept
    cdef const double* x
    cdef size pitch = (features + 1 + weighted) * STRIP, strip
    cdef int part, k, v
    for k in range(sets):
        sizes[k] = sums[k] = splat(0)
    for strip in range(pairs.strips):
        prefetch(pairs.upcoming, 16 * strip)
        prefetch(pairs.upcoming, 16 * strip + 8)
        for part in range(STRIP_VECTORS // 2):
            x = pairs.data + strip * pitch + 2 * part * LANES
            for v in range(2):
                target = load_once(x + features * STRIP + v * LANES)
                row_weight = load_once(x + pitch - STRIP + v * LANES) if weighted else splat(0)
                for k in range(sets):
                    intercept = weights[k * (features + 1) + features]
                    if weighted:
                        r[2 * k + v] = vfma(splat(intercept), row_weight, target)
                    else:  # the intercept cancels in a difference
                        r[2 * k + v] = target if v else target + splat(2 * intercept)
            add_feature_terms(x, 0, features, weights, features + 1, sets, 2, False, r, NULL)
            for k in range(sets):
                sizes[k] += larger_size(r[2 * k], r[2 * k + 1])
                if skewed:
                    sums[k] += r[2 * k]
    for k in range(sets):
        absolute[k], signed_[k] = lane_sum(sizes[k]), lane_sum(sums[k]) if skewed else 0


cdef inline double summed_terms(const double* weights, size features, const double* sizes) noexcept nogil:
    cdef double terms = sizes[features] + fabs(weights[features]) * sizes[features + 1]
    cdef size j
    for j in range(features):
        terms += fabs(weights[j]) * sizes[j]
    return terms


cdef inline void score_pairs_as(
    Job job, Pairing pairing, int sets, size features, bint weighted, bint skewed
) noexcept nogil:
    cdef double memory[TILE_DOUBLES + 8]
    cdef double sizes[MOST_PAIRED + 2]
    cdef double absolute[TILE_SETS]
    cdef double signed_[TILE_SETS]
    cdef Table table = job.table
    cdef Pairs pairs = Pairs(on_cache_line(memory), table.rows // STRIP, row_at(table, table.rows))
    cdef double early = job.loss.early, late = job.loss.late, total, least, most_of_terms
    # A term is rounded up to `features + 3` times, and the two sums may cancel. Each gets a share of the 1e-12.
    cdef double of_terms = max(early, late) * (features + 3) * 0.5 * DBL_EPSILON / 6e-13
    cdef double of_sums = max(early, late) * (pairs.strips * STRIP_VECTORS // 2 + 4) * 0.5 * DBL_EPSILON / 3e-13
    cdef size done = 0, width = features + 1, first, k
    pair_up(table, features, weighted, on_cache_line(memory), sizes)
    most_of_terms = of_terms * summed_terms(pairing.largest, features, sizes)
    while done < job.count:
        first = min(done, job.count - sets)  # the last tile overlaps the one before it
        if memchr(pairing.is_plain + first, False, sets):
            pair_tile(pairs, job.weights + first * width, sets, features, weighted, skewed, absolute, signed_)
            if job.upcoming > 16 * pairs.strips:
                pairs.upcoming += 16 * pairs.strips
                job.upcoming -= 16 * pairs.strips
        for k in range(done, first + sets):
            if pairing.is_plain[k]:
                continue
            total = absolute[k - first]
            if skewed:
                total = 0.5 * (early + late) * total + 0.5 * (early - late) * signed_[k - first]
            least = total + pairing.elsewhere * table.rows
            if (not skewed or of_sums * absolute[k - first] < least) and least < INFINITY and (
                most_of_terms < least or of_terms * summed_terms(job.weights + k * width, features, sizes) < least
            ):
                job.totals[k] += total
            else:
                pairing.is_plain[k] = True
        done = first + sets


cdef inline void score_pairs_by_width(Job job, Pairing pairing, bint weighted, bint skewed) noexcept nogil:
    cdef Table table = job.table
    if table.features == 1:
        score_pairs_as(job, pairing, NARROW_SETS, 1, weighted, skewed)
    elif table.features == 2:
        score_pairs_as(job, pairing, NARROW_SETS, 2, weighted, skewed)
    elif table.features == 3:
        score_pairs_as(job, pairing, NARROW_SETS, 3, weighted, skewed)
    elif table.features == 4 and LANES == 8:  # only 32 registers have room for more weights
        score_pairs_as(job, pairing, NARROW_SETS, 4, weighted, skewed)
    elif table.features == 5 and LANES == 8:
        score_pairs_as(job, pairing, NARROW_SETS, 5, weighted, skewed)
    elif table.features == 6 and LANES == 8:
        score_pairs_as(job, pairing, NARROW_SETS, 6, weighted, skewed)
    else:
        score_pairs_as(job, pairing, TILE_SETS, table.features, weighted, skewed)


cdef void score_pairs(Job job, Pairing pairing) noexcept nogil:
    """Whole strips, for the sets that are not marked as plain. It marks those that it cannot score."""
    if job.table.weighted:
        score_pairs_by_width(job, pairing, True, True)
    elif job.loss.shape == TWO_SLOPES:
        score_pairs_by_width(job, pairing, False, True)
    else:
        score_pairs_by_width(job, pairing, False, False)


cdef void score_mostly_by_pairs(Job job, Pairing pairing) noexcept nogil:
    cdef size width = width_of(job.table), first, stop = 0
    cdef Table last = rows_from(job.table, job.table.rows & -STRIP, STRIP)
    cdef const uint8_t* found
    job.table.rows -= last.rows
    if job.table.rows and memchr(pairing.is_plain, False, job.count):
        score_pairs(job, pairing)
    while True:  # each run of plain sets
        found = <const uint8_t*>memchr(pairing.is_plain + stop, True, job.count - stop)
        if not found:
            break
        first = stop = found - pairing.is_plain
        while stop < job.count and pairing.is_plain[stop]:
            stop += 1
        score_plainly(
            Job(job.table, job.loss, job.weights + first * width, stop - first, job.totals + first, job.upcoming)
        )
    if last.rows:
        job.table = last
        score_plainly(job)

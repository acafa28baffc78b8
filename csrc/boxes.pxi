# Scoring many sets through a tree of boxes: plan the tree on a sample of the rows, run the plan on
# each block, and at the end add each box's polynomial to the sets inside it.
#
# A plan is a list of moves in depth-first order, each (level, first set, end of sets, box). It takes the
# rows left at `level`. With a box it folds them and leaves the rest at `level + 1`; with -1 it scores them.

cdef enum:
    MOST_LEVELS = 16
    FEWEST_TO_SPLIT = 24  # sets


cdef void find_extent(const double* sets, size count, size width, double* low, double* high) noexcept nogil:
    cdef size k, j
    cdef double least, most
    for j in range(width):
        least = most = sets[j]
        for k in range(count):
            least, most = min(least, sets[k * width + j]), max(most, sets[k * width + j])
        low[j], high[j] = least, most


cdef size split_sets(
    double* sets, int64_t* order, size count, size width, const double* low, const double* high,
    const double* spreads
) noexcept nogil:
    """Part the sets along the weight that moves predictions most; return the first part's size, or 0.

    They are parted by value, so equal sets stay together and get equal scores.
    """
    cdef size axis = -1, front = 0, back = count - 1, k, j
    cdef double mean = 0, widest = -1
    for j in range(width):
        if high[j] > low[j] and (high[j] - low[j]) * spreads[j] > widest:
            axis, widest = j, (high[j] - low[j]) * spreads[j]
    if axis < 0:
        return 0
    for k in range(count):
        mean += sets[k * width + axis]
    mean /= count
    if not low[axis] <= mean < high[axis]:
        mean = low[axis]
    while True:
        while sets[front * width + axis] <= mean:
            front += 1
        while sets[back * width + axis] > mean:
            back -= 1
        if front > back:
            return front
        order[front], order[back] = order[back], order[front]
        for j in range(width):
            sets[front * width + j], sets[back * width + j] = sets[back * width + j], sets[front * width + j]


cdef inline bint any_differs(const double* sets, size first, size stop, size width) noexcept nogil:
    """Whether, in one vector of weights, any of these sets differs from set 0. NaN differs from everything."""
    cdef vec differences = splat(0)
    cdef size k
    for k in range(first, stop):
        differences += vabs(load(sets + k * width) - load(sets))
    return lane_sum(differences) != 0


def varying(const double[:, ::1] sets):
    result = np.zeros(sets.shape[1], np.uint8)
    cdef uint8_t[::1] varies = result
    cdef size width = sets.shape[1], k = 1, first, i, j
    with nogil:  # a stretch of sets at a time, so that a grid is read from memory only once
        while k < sets.shape[0]:
            first, k, j = k, min(k + 64, sets.shape[0]), 0
            while j < width:
                if j + LANES <= width and not any_differs(&sets[0, j], first, k, width):
                    j += LANES
                    continue
                for j in range(j, min(j + LANES, width)):
                    for i in range(first, first if varies[j] else k):
                        varies[j] |= sets[i, j] != sets[0, j]
                j += 1
    return result


def split(double[:, ::1] sets, int64_t[::1] order, const double[::1] spreads):
    cdef size count = sets.shape[0], width = sets.shape[1], first
    cdef double[:, ::1] extent = np.empty((2, width))
    with nogil:
        find_extent(&sets[0, 0], count, width, &extent[0, 0], &extent[1, 0])
        first = split_sets(&sets[0, 0], &order[0], count, width, &extent[0, 0], &extent[1, 0], &spreads[0])
    return first


cdef inline double finite_or_zero(double threshold) noexcept nogil:
    return threshold if fabs(threshold) < INFINITY else 0


cdef void enclose(
    Loss loss, const double* low, const double* high, const double* origin, size width, double* centre, double* half
) noexcept nogil:
    """A box around the extent, widened in two ways.

    By 1/16, so that a folded miss keeps at least that share of its size and the polynomial loses no
    digits; and by more than a miss's rounding, so that a row within rounding of a threshold never folds.
    """
    cdef double slack = 8 * rounding_rate(width), magnitude, at_origin = 0
    cdef size j
    for j in range(width):
        magnitude = max(fabs(low[j]), fabs(high[j]))
        centre[j] = 0.5 * (low[j] + high[j])
        half[j] = 0.53125 * (high[j] - low[j]) + slack * magnitude
        at_origin += magnitude * fabs(origin[j])
    half[width - 1] += slack * at_origin
    for j in range(loss.count):  # a target may be as large as its threshold, however small the prediction
        if loss.terms[j].kind == STEP:
            half[width - 1] += slack * (finite_or_zero(loss.terms[j].high) - finite_or_zero(loss.terms[j].low))


cdef struct Costs:  # `Costs` in src/fastloss/scoring/boxes.py
    double pair
    double row
    double box
    double set


cdef struct Planner:
    Loss loss
    double* sets
    int64_t* order
    size width
    const double* origin
    const double* spreads
    double* extent
    double* moments
    Costs costs
    double work  # of the plan so far, on the sample
    int64_t* moves
    size move_count
    double* boxes
    size box_count
    size most_boxes


cdef void add_to_plan(Planner* plan, size level, size start, size stop, size box) noexcept nogil:
    cdef int64_t* move = plan.moves + 4 * plan.move_count
    cdef int64_t* last = move - 4 if plan.move_count else NULL
    if box < 0 and last and last[3] < 0 and last[0] == level:
        last[2] = stop
    else:
        move[0], move[1], move[2], move[3] = level, start, stop, box
        plan.move_count += 1


cdef bint fold_pays(Planner* plan, size sets, size rows, size kept) noexcept nogil:
    cdef Costs costs = plan.costs
    return (rows - kept) * sets * costs.pair > rows * costs.row + costs.box + sets * costs.set


cdef void plan_box(
    Planner* plan, Table sample, double* unused, size level, size depth, size start, size stop
) noexcept nogil:
    cdef size width = plan.width, count = stop - start, first = 0
    cdef Table kept
    cdef double* low = plan.extent
    cdef double* high = low + width
    cdef double* centre = plan.boxes + 2 * width * plan.box_count
    if level < MOST_LEVELS and plan.box_count < plan.most_boxes and fold_pays(plan, count, sample.rows, 0):
        find_extent(plan.sets + start * width, count, width, low, high)
        enclose(plan.loss, low, high, plan.origin, width, centre, centre + width)
        kept = fold_rows(sample, plan.loss, Box(plan.origin, centre, centre + width), plan.moments, unused)
        if fold_pays(plan, count, sample.rows, kept.rows):
            add_to_plan(plan, level, start, stop, plan.box_count)
            plan.box_count += 1
            plan.work += sample.rows * plan.costs.row
            level += 1
            sample = kept
            unused += strip_count(kept.rows) * kept.pitch
        if count >= FEWEST_TO_SPLIT and depth < 64:
            first = split_sets(
                plan.sets + start * width, plan.order + start, count, width, low, high, plan.spreads
            )
    if first:
        plan_box(plan, sample, unused, level, depth + 1, start, start + first)
        plan_box(plan, sample, unused, level, depth + 1, start + first, stop)
    else:
        add_to_plan(plan, level, start, stop, -1)
        plan.work += sample.rows * count * plan.costs.pair


def plan_boxes(
    sample, loss, double[:, ::1] sets, int64_t[::1] order, const double[::1] origin,
    const double[::1] spreads, costs
):
    cdef Table table = table_of(sample)
    cdef Planner plan
    plan.loss, plan.width, plan.most_boxes = loss_of(loss), sets.shape[1], 1 + sets.shape[0] // 6
    moves = np.empty((3 * plan.most_boxes + 1, 4), np.int64)
    boxes = np.empty((plan.most_boxes, 2, plan.width))
    cdef int64_t[:, ::1] move_view = moves
    cdef double[:, :, ::1] box_view = boxes
    cdef double[::1] scratch = np.zeros(2 * plan.width + moment_count(plan.width, plan.loss))
    cdef double[::1] levels = np.empty((MOST_LEVELS * strip_count(table.rows) + 1) * table.pitch + 8)
    plan.sets, plan.order, plan.origin, plan.spreads = &sets[0, 0], &order[0], &origin[0], &spreads[0]
    plan.extent, plan.moments = &scratch[0], &scratch[2 * plan.width]
    plan.moves, plan.boxes, plan.move_count, plan.box_count = &move_view[0, 0], &box_view[0, 0, 0], 0, 0
    plan.costs, plan.work = Costs(costs[0], costs[1], costs[2], costs[3]), 0
    with nogil:
        plan_box(&plan, table, on_cache_line(&levels[0]), 0, 0, 0, sets.shape[0])
    return moves[:plan.move_count].copy(), boxes[:plan.box_count].copy(), plan.work / table.rows


def score_boxes(
    block, const double[:, ::1] weights, loss, const double[::1] origin, const int64_t[:, ::1] moves,
    const double[:, :, ::1] boxes
):
    cdef Table tables[MOST_LEVELS + 1]
    cdef double* unused[MOST_LEVELS + 1]
    cdef double folded[MOST_LEVELS + 1]  # at the boxes' centres; each set keeps 1/17 of it (`enclose`)
    cdef Loss settings = loss_of(loss)
    cdef size sets = weights.shape[0], moments = moment_count(weights.shape[1], settings)
    cdef size i, level, start, box, count, deepest = 0
    tables[0] = table_of(block)
    for i in range(moves.shape[0]):
        deepest = max(deepest, moves[i, 0])
    result = np.zeros(sets + boxes.shape[0] * moments)
    cdef double[::1] totals = result
    cdef double[::1] levels = np.empty((deepest * strip_count(tables[0].rows) + 1) * tables[0].pitch + 8)
    unused[0], folded[0] = on_cache_line(&levels[0]), 0
    with nogil:
        for i in range(moves.shape[0]):
            level, start, box = moves[i, 0], moves[i, 1], moves[i, 3]
            if box < 0:
                count = moves[i, 2] - start
                score_rows(tables[level], settings, &weights[start, 0], count, &totals[start], folded[level] / 17)
                continue
            tables[level + 1] = fold_rows(
                tables[level], settings, Box(&origin[0], &boxes[box, 0, 0], &boxes[box, 1, 0]),
                &totals[sets + box * moments], unused[level]
            )
            unused[level + 1] = unused[level] + strip_count(tables[level + 1].rows) * tables[0].pitch
            folded[level + 1] = folded[level] + totals[sets + box * moments]
    return result


def unfold(
    double[::1] totals, const double[:, ::1] sets, loss, const int64_t[:, ::1] moves,
    const double[:, :, ::1] boxes
):
    cdef Loss settings = loss_of(loss)
    cdef size width = sets.shape[1], moments = moment_count(width, settings), move, box, k, i, j
    cdef const double* polynomial
    cdef const double* hessian
    cdef double value, slope
    with nogil:
        for move in range(moves.shape[0]):
            box = moves[move, 3]
            if box < 0:
                continue
            polynomial = &totals[sets.shape[0] + box * moments]
            for k in range(moves[move, 1], moves[move, 2]):
                value = polynomial[0]
                for i in range(width):
                    slope = polynomial[1 + i]
                    if settings.bends:
                        hessian = polynomial + 1 + width + i * width
                        slope += 0.5 * hessian[i] * (sets[k, i] - boxes[box, 0, i])
                        for j in range(i):
                            slope += hessian[j] * (sets[k, j] - boxes[box, 0, j])
                    value += slope * (sets[k, i] - boxes[box, 0, i])
                totals[k] += value

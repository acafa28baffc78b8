# Scoring many sets through a tree of boxes: plan the tree on a sample of the rows, run the plan on
# each block, and at the end add each box's polynomial to the sets inside it.
#
# A plan is a list of steps in depth-first order, each (level, first set, end of sets, box). It takes the
# rows left at `level`. With a box it folds them and leaves the rest at `level + 1`; with -1 it scores them.

cdef enum:
    MOST_LEVELS = 14
    FEWEST_TO_SPLIT = 40  # sets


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


def varying(const double[:, ::1] sets):
    result = np.zeros(sets.shape[1], np.uint8)
    cdef uint8_t[::1] varies = result
    cdef size k, j
    for j in range(sets.shape[1]):
        for k in range(sets.shape[0]):
            if sets[k, j] != sets[0, j]:
                varies[j] = True
                break
    return result


def split(double[:, ::1] sets, int64_t[::1] order, const double[::1] spreads):
    cdef size count = sets.shape[0], width = sets.shape[1], first
    cdef double[:, ::1] extent = np.empty((2, width))
    with nogil:
        find_extent(&sets[0, 0], count, width, &extent[0, 0], &extent[1, 0])
        first = split_sets(&sets[0, 0], &order[0], count, width, &extent[0, 0], &extent[1, 0], &spreads[0])
    return first


cdef void enclose(
    const double* low, const double* high, const double* origin, size width, double* centre, double* half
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


cdef struct Planner:
    Loss loss
    double* sets
    int64_t* order
    size width
    const double* origin
    const double* spreads
    double* extent
    double* moments
    int64_t* kept
    double least_gain
    double rows_per_sample  # rows of a block that one sampled row stands for
    int64_t* steps
    size step_count
    double* boxes
    size box_count
    size most_boxes


cdef void add_step(Planner* plan, size level, size start, size stop, size box) noexcept nogil:
    cdef int64_t* step = plan.steps + 4 * plan.step_count
    cdef int64_t* last = step - 4 if plan.step_count else NULL
    if box < 0 and last and last[3] < 0 and last[0] == level:
        last[2] = stop
    else:
        step[0], step[1], step[2], step[3] = level, start, stop, box
        plan.step_count += 1


cdef bint fold_pays(Planner* plan, size sets, size rows, size kept) noexcept nogil:
    """Costs are in multiply-adds of the tile, as measured on AVX2."""
    cdef double width = plan.width, moments = moment_count(plan.width, plan.loss)
    cdef double pair = (width + 1) * (2 if plan.loss.kind == OUTSIDE and width <= MOST_UNSCREENED else 1)
    cdef double cost = rows * (30 + 8 * width + 1.5 * moments) + kept * (20 + 12 * width)
    # Smaller leaves also pay for more half-empty tiles, and for adding up the polynomial.
    cost += (2000 + sets * (16 * pair + moments)) / plan.rows_per_sample
    return (rows - kept) * sets * pair > plan.least_gain * cost


cdef void plan_box(
    Planner* plan, Table sample, double* free, size level, size depth, size start, size stop
) noexcept nogil:
    cdef size width = plan.width, count = stop - start, kept, first = 0
    cdef double* low = plan.extent
    cdef double* high = low + width
    cdef double* centre = plan.boxes + 2 * width * plan.box_count
    if level < MOST_LEVELS and plan.box_count < plan.most_boxes and fold_pays(plan, count, sample.rows, 0):
        find_extent(plan.sets + start * width, count, width, low, high)
        enclose(low, high, plan.origin, width, centre, centre + width)
        kept = fold_rows(sample, plan.loss, Box(plan.origin, centre, centre + width), plan.moments, plan.kept)
        if fold_pays(plan, count, sample.rows, kept):
            add_step(plan, level, start, stop, plan.box_count)
            plan.box_count += 1
            level += 1
            sample = gather_rows(sample, plan.kept, kept, free)
            free += strip_count(kept) * sample.pitch
        if count >= FEWEST_TO_SPLIT and depth < 64:
            first = split_sets(
                plan.sets + start * width, plan.order + start, count, width, low, high, plan.spreads
            )
    if first:
        plan_box(plan, sample, free, level, depth + 1, start, start + first)
        plan_box(plan, sample, free, level, depth + 1, start + first, stop)
    else:
        add_step(plan, level, start, stop, -1)


def plan_boxes(
    sample, loss, double[:, ::1] sets, int64_t[::1] order, const double[::1] origin,
    const double[::1] spreads, size block_rows, double least_gain
):
    cdef Table table = table_of(sample)
    cdef Planner plan
    plan.loss, plan.width, plan.most_boxes = loss_of(loss), sets.shape[1], 1 + sets.shape[0] // 8
    steps = np.empty((3 * plan.most_boxes + 1, 4), np.int64)
    boxes = np.empty((plan.most_boxes, 2, plan.width))
    cdef int64_t[:, ::1] step_view = steps
    cdef double[:, :, ::1] box_view = boxes
    cdef double[::1] scratch = np.zeros(2 * plan.width + moment_count(plan.width, plan.loss))
    cdef double[::1] levels = np.empty(MOST_LEVELS * strip_count(table.rows) * table.pitch)
    cdef int64_t[::1] kept = np.empty(STRIP * strip_count(table.rows), np.int64)
    plan.sets, plan.order, plan.origin, plan.spreads = &sets[0, 0], &order[0], &origin[0], &spreads[0]
    plan.extent, plan.moments, plan.kept = &scratch[0], &scratch[2 * plan.width], &kept[0]
    plan.steps, plan.boxes, plan.step_count, plan.box_count = &step_view[0, 0], &box_view[0, 0, 0], 0, 0
    plan.rows_per_sample, plan.least_gain = <double>block_rows / table.rows, least_gain
    with nogil:
        plan_box(&plan, table, &levels[0], 0, 0, 0, sets.shape[0])
    return steps[:plan.step_count].copy(), boxes[:plan.box_count].copy()


def score_boxes(
    block, const double[:, ::1] weights, loss, const double[::1] origin, const int64_t[:, ::1] steps,
    const double[:, :, ::1] boxes
):
    cdef Table tables[MOST_LEVELS + 1]
    cdef double* free[MOST_LEVELS + 1]
    cdef Loss settings = loss_of(loss), in_tiles = screened(settings, block, weights)
    cdef size sets = weights.shape[0], moments = moment_count(weights.shape[1], settings)
    cdef size i, level, start, box, count, deepest = 0
    tables[0] = table_of(block)
    for i in range(steps.shape[0]):
        deepest = max(deepest, steps[i, 0])
    result = np.zeros(sets + boxes.shape[0] * moments)
    cdef double[::1] totals = result
    cdef double[::1] levels = np.empty(deepest * strip_count(tables[0].rows) * tables[0].pitch + 8)
    cdef int64_t[::1] kept = np.empty(STRIP * strip_count(tables[0].rows), np.int64)
    free[0] = on_cache_line(&levels[0])
    with nogil:
        for i in range(steps.shape[0]):
            level, start, box = steps[i, 0], steps[i, 1], steps[i, 3]
            if box < 0:
                score_rows(tables[level], in_tiles, &weights[start, 0], steps[i, 2] - start, &totals[start])
                continue
            count = fold_rows(
                tables[level], settings, Box(&origin[0], &boxes[box, 0, 0], &boxes[box, 1, 0]),
                &totals[sets + box * moments], &kept[0]
            )
            tables[level + 1] = gather_rows(tables[level], &kept[0], count, free[level])
            free[level + 1] = free[level] + strip_count(count) * tables[0].pitch
    return result


def unfold(
    double[::1] totals, const double[:, ::1] sets, loss, const int64_t[:, ::1] steps,
    const double[:, :, ::1] boxes
):
    cdef Loss settings = loss_of(loss)
    cdef size width = sets.shape[1], moments = moment_count(width, settings), step, box, k, i, j
    cdef const double* polynomial
    cdef const double* hessian
    cdef double value, slope
    cdef bint curved = is_curved(settings)
    with nogil:
        for step in range(steps.shape[0]):
            box = steps[step, 3]
            if box < 0:
                continue
            polynomial = &totals[sets.shape[0] + box * moments]
            for k in range(steps[step, 1], steps[step, 2]):
                value = polynomial[0]
                for i in range(width):
                    slope = polynomial[1 + i]
                    if curved:
                        hessian = polynomial + 1 + width + i * width
                        slope += 0.5 * hessian[i] * (sets[k, i] - boxes[box, 0, i])
                        for j in range(i):
                            slope += hessian[j] * (sets[k, j] - boxes[box, 0, j])
                    value += slope * (sets[k, i] - boxes[box, 0, i])
                totals[k] += value

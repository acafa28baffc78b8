# A loss as a function of the miss r = prediction - actual. src/fastloss/losses/table.py derives its terms
# and its shape from its table. The general shape serves every loss; the others are quicker copies.

cdef enum:  # `Kind` there
    KINK = 0
    BEND = 1
    STEP = 2

cdef enum:  # `Shape` there
    SQUARE = 0
    ABSOLUTE = 1
    LARGEST = 2
    TWO_SLOPES = 3
    TWO_CURVATURES = 4
    HUBER = 5
    GENERAL = 6
    MEASURED = 7  # only in the tile: the general shape, with each miss's rounding worked out
    SHAPES = 8


cdef struct Term:
    int64_t kind
    int64_t has_low  # whether `low` is finite
    int64_t has_high
    double knot
    double low
    double high
    double size


cdef struct Line:
    double slope
    double offset


cdef struct Header:
    int64_t shape
    int64_t relative
    int64_t kinks
    int64_t bends
    int64_t steps
    double early
    double late


cdef struct Loss:
    int shape
    double early  # a special shape's setting for r > 0
    double late   # likewise for r < 0
    bint relative
    const Term* terms  # kinks, bends, steps with a `high`, the other steps
    size kinks
    size bends
    size count
    const Line* lines  # the kinks add up to the highest of these `kinks + 1` lines
    double doubt       # only in the tile: more than any miss's rounding


cdef Loss loss_of(loss) except *:
    """It points into `loss`, which must outlive it."""
    cdef bytes packed = loss.packed
    cdef const Header* head = <const Header*><const char*>packed
    cdef const Term* terms = <const Term*>(head + 1)
    cdef size count = head.kinks + head.bends + head.steps
    cdef const Line* lines = <const Line*>(terms + count)
    return Loss(head.shape, head.early, head.late, head.relative, terms, head.kinks, head.bends, count, lines, 0)


cdef inline vec clip(vec a, double low, double high) noexcept nogil:
    return vmin(vmax(a, splat(low)), splat(high))


cdef inline vec term_slope(const Term* term, vec t) noexcept nogil:
    """The slope of a kink or a bend, at `t` from its knot."""
    if term.kind == KINK:
        return by_sign(t, splat(term.low), splat(term.high))
    return splat(term.size) * clip(t, term.low, term.high)


cdef inline vec is_inside(const Term* bend, vec t) noexcept nogil:
    return where(less(splat(bend.low), t), less(t, splat(bend.high)))


cdef inline vec room_in(const Term* term, vec t) noexcept nogil:
    """How far `t` is from the nearer end of a bend or a step."""
    return vmin(vabs(t - splat(term.low)), vabs(t - splat(term.high)))


cdef inline void general_values(
    Loss loss, int count, const vec* r, const vec* rounding, vec* values, vec* nearest
) noexcept nogil:
    """The loss at each of `count` vectors of misses. A step counts only beyond a miss's rounding.

    `nearest` is lowered to the least excess over a step that counted. The branches stand outside the
    loops over the vectors, so that a whole tile shares them.
    """
    cdef const Line* line = loss.lines
    cdef const Term* term
    cdef vec low, high, scale, t, inner
    cdef size k
    cdef int i
    if loss.kinks:
        for i in range(count):
            values[i] = vmax(height(line, r[i]), height(line + 1, r[i]))
        for k in range(2, loss.kinks + 1):
            for i in range(count):
                values[i] = vmax(values[i], height(line + k, r[i]))
    else:
        for i in range(count):
            values[i] = splat(0)
    for k in range(loss.kinks, loss.kinks + loss.bends):
        term = loss.terms + k
        low, high, scale = splat(term.low), splat(term.high), splat(term.size)
        if term.has_low or term.has_high:
            for i in range(count):
                t = r[i] - splat(term.knot)
                inner = vmin(vmax(t, low), high)
                values[i] = vfma(scale * inner, vfma(splat(-0.5), inner, t), values[i])
        else:
            for i in range(count):
                values[i] = vfma(splat(0.5) * scale * r[i], r[i], values[i])
    # Two loops, not a branch in one: the compiler would join the branches' ends, at a cost in registers.
    term = loss.terms + loss.kinks + loss.bends
    while term < loss.terms + loss.count and term.has_high:
        for i in range(count):
            t = vmax(r[i] - splat(term.high), splat(term.low) - r[i])
            add_step(t, rounding[i], splat(term.size), values + i, nearest + i % 2)
        term += 1
    while term < loss.terms + loss.count:
        for i in range(count):
            add_step(splat(term.low) - r[i], rounding[i], splat(term.size), values + i, nearest + i % 2)
        term += 1


cdef inline vec height(const Line* line, vec r) noexcept nogil:
    return vfma(splat(line.slope), r, splat(line.offset))


cdef inline void add_step(vec excess, vec rounding, vec jump, vec* value, vec* nearest) noexcept nogil:
    value[0] = add_if_less(rounding, excess, value[0], jump)
    nearest[0] = min_if_less(rounding, excess, nearest[0], excess)


# The quadratic of the segment that a miss lies on.
cdef struct Local:
    vec value
    vec slope
    vec curvature
    # How far the miss can move and stay on the segment. A bend's knot counts as an end too, since the
    # quadratic would reach zero there by cancellation.
    vec room


cdef inline Local local(Loss loss, vec r, vec rounding) noexcept nogil:
    """The compiler drops the fields that a caller does not read."""
    cdef vec zero = splat(0), early = splat(loss.early), late = splat(loss.late), clipped, t, unused = zero
    cdef const Term* term
    cdef size k
    cdef Local at = Local(vabs(r), by_sign(r, splat(-1), splat(1)), zero, vabs(r))
    if loss.shape == SQUARE:
        at.value, at.slope, at.curvature = r * r, r + r, splat(2)
    elif loss.shape == TWO_SLOPES:
        at.value = vmax(early * r, -late * r)
        at.slope = by_sign(r, -late, early)
    elif loss.shape == TWO_CURVATURES:
        at.curvature = by_sign(r, late + late, early + early)
        at.value = r * r * by_sign(r, late, early)
        at.slope = at.curvature * r
    elif loss.shape == HUBER:
        clipped = vmin(vabs(r), early)
        at.value = clipped * vfma(splat(-0.5), clipped, vabs(r))
        at.slope = at.slope * clipped
        at.curvature = unless(less(early, vabs(r)), splat(1))
        at.room = vmin(at.room, vabs(vabs(r) - early))
    elif loss.shape == GENERAL:
        at = Local(zero, zero, zero, splat(INFINITY))
        general_values(loss, 1, &r, &rounding, &at.value, &unused)
        for k in range(loss.kinks):
            term = loss.terms + k
            t = r - splat(term.knot)
            at.slope += by_sign(t, splat(term.low), splat(term.high))
            at.room = vmin(at.room, vabs(t))
        for k in range(loss.kinks, loss.kinks + loss.bends):
            term = loss.terms + k
            t = r - splat(term.knot)
            at.slope += splat(term.size) * clip(t, term.low, term.high)
            at.curvature += where(is_inside(term, t), splat(term.size))
            at.room = vmin(at.room, vmin(vabs(t), room_in(term, t)))
        for k in range(loss.kinks + loss.bends, loss.count):
            at.room = vmin(at.room, room_in(loss.terms + k, r))
    return at


cdef inline vec per_target(Loss loss, Table table, size row, vec value) noexcept nogil:
    """For the passes that need a row's own weight too; the others take a relative loss as a reweighting."""
    if loss.relative:
        value /= choose(is_live(table.rows, row), vabs(load(row_at(table, row) + table.features * STRIP)), splat(1))
    return value

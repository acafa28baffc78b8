# Each loss, once, as a function of the miss r = prediction - actual.

cdef enum:  # the same numbers as `Kind` in losses.py
    SQUARE = 0
    ABSOLUTE = 1
    LARGEST = 2
    QUANTILE = 3
    EXPECTILE = 4
    HUBER = 5
    OUTSIDE = 6
    SCREENED_OUTSIDE = 7  # only the tile uses it
    KINDS = 8


cdef struct Loss:
    int kind
    double early  # the loss's setting for r > 0: a factor or a threshold
    double late   # likewise for r < 0
    double doubt  # for SCREENED_OUTSIDE: more than any miss's rounding


# Every loss is made of polynomial pieces. This is the piece that a miss lies on.
cdef struct Piece:
    vec value
    vec slope
    vec curvature
    # How far the miss can move and stay on the piece. Zero counts as an end even where the loss is
    # smooth there, since the polynomial would reach it by cancellation.
    vec room


cdef Loss loss_of(loss) except *:
    cdef Loss settings
    settings.kind, settings.early, settings.late = loss.code
    settings.doubt = 0
    return settings


cdef inline Piece piece(Loss loss, vec r, vec rounding) noexcept nogil:
    """The compiler drops the fields that a caller does not read."""
    cdef vec zero = splat(0), early = splat(loss.early), late = splat(loss.late), clipped, excess
    cdef Piece p
    p.value = p.room = vabs(r)
    p.slope = by_sign(r, splat(-1), splat(1))
    p.curvature = zero
    if loss.kind == SQUARE:
        p.value, p.slope, p.curvature = r * r, r + r, splat(2)
    elif loss.kind == QUANTILE:
        p.value = vmax(early * r, -late * r)
        p.slope = by_sign(r, -late, early)
    elif loss.kind == EXPECTILE:
        p.curvature = by_sign(r, late + late, early + early)
        p.value = r * r * by_sign(r, late, early)
        p.slope = p.curvature * r
    elif loss.kind == HUBER:
        clipped = vmin(vabs(r), early)
        p.value = clipped * vfma(splat(-0.5), clipped, vabs(r))
        p.slope = p.slope * clipped
        p.curvature = unless(less(early, vabs(r)), splat(1))
        p.room = vmin(p.room, vabs(vabs(r) - early))
    elif loss.kind == OUTSIDE or loss.kind == SCREENED_OUTSIDE:
        excess = vmax(r - early, -late - r)
        p.value = where(less(rounding, excess), splat(1))
        if loss.kind == SCREENED_OUTSIDE:  # NaN where it takes the rounding to tell
            p.value = either(p.value, unless(less(splat(loss.doubt), excess), less(zero, excess)))
        p.slope = zero
        p.room = vmin(vabs(r - early), vabs(r + late))
    return p


cdef inline bint is_curved(Loss loss) noexcept nogil:
    return lane_max(piece(loss, splat(0), splat(0)).curvature) > 0

# The scales of slopes by level, and their standard form for a fit (solvers/scaling.py).


cdef struct Scaling:
    const double* centres  # by level, or NULL where the scales stay as they are
    const double* units
    const int64_t* is_scaled  # by category
    size plain  # a category whose scale is the row's sign


cdef Scaling scaling_of(scaling) except *:
    """It points into `scaling`, which must outlive it."""
    if scaling is None:
        return Scaling(NULL, NULL, NULL, 0)
    cdef const int64_t[::1] is_scaled = scaling.is_scaled
    return Scaling(first_or_null(scaling.centres), first_or_null(scaling.units), &is_scaled[0], scaling.plain)


cdef void store_standard_scales(Table table, Scaling scaling, double* to) noexcept nogil:
    """Zero in the padding."""
    cdef size strip, c, v, row
    cdef Codes codes
    cdef vec scale, sign
    for strip in range(strip_count(table.rows)):
        codes = codes_at(table.codes, strip * STRIP)
        for c in range(codes.categories):
            for v in range(STRIP_VECTORS):
                row = v * LANES
                scale = load(codes.scales + c * STRIP + row)
                if scaling.is_scaled[c]:
                    sign = load(codes.scales + scaling.plain * STRIP + row)
                    scale -= sign * of_levels(codes, c * STRIP + row, scaling.centres)
                    scale *= of_levels(codes, c * STRIP + row, scaling.units)
                store(to + c * STRIP + row, where(is_live(table.rows, strip * STRIP + row), scale))
        to += scale_pitch(codes)


def standardise(block, scaling, double[:, :, ::1] out):
    cdef Table table = table_of(block)
    cdef Scaling settings = scaling_of(scaling)
    with nogil:
        store_standard_scales(table, settings, &out[0, 0, 0])


def level_ranges(block, size category):
    cdef Table table = table_of(block)
    result = np.full((table.codes.levels, 2), -INFINITY)
    cdef double[:, ::1] out = result
    cdef size row, c
    cdef Codes codes
    cdef double value
    cdef double* ends
    with nogil:
        for row in range(table.rows):
            codes = codes_at(table.codes, row)
            for c in range(codes.categories):
                value = codes.scales[c * STRIP] if c == category else code_of(codes, category * STRIP)
                ends = &out[code_of(codes, c * STRIP), 0]
                ends[0], ends[1] = max(ends[0], -value), max(ends[1], value)
    return result

# Cython takes `vec` for a double, so `a * b` in the source is a vector multiply in C.

from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

cdef extern from "simd.h" nogil:
    ctypedef double vec
    enum:
        LANES
        STRIP
        STRIP_VECTORS
        NARROW_SETS
        TILE_SETS
        PROJECTED_SETS
        GENERAL_SETS
        GRAM_TILE
        TILE_VECTORS
        LONE_VECTORS
        CODED_VECTORS
        SHELF
        PANEL_VECTORS
        PANEL
        PANEL_ROWS
    vec splat(double a)
    vec load(const double* source)
    vec load_once(const double* source)
    void store(double* to, vec a)
    vec look_up(const double* table, const int32_t* at)
    vec look_up_short(const double* table, const uint16_t* at)
    void shelve(vec* shelf, const double* entries, int64_t count, int room)
    vec from_shelf(const vec* shelf, const uint16_t* at, int64_t first, int room)
    void add_four(double* to, const double* source)
    void add_four_scaled(double* to, const double* once, const double* twice, double scale)
    void prefetch(const double* source, Py_ssize_t doubles_on)
    vec less(vec a, vec b)
    vec where(vec mask, vec a)
    vec unless(vec mask, vec a)
    vec either(vec a, vec b)
    vec choose(vec mask, vec a, vec b)
    vec by_sign(vec a, vec negative, vec positive)
    vec vabs(vec a)
    vec vmax(vec a, vec b)
    vec vmin(vec a, vec b)
    vec larger_size(vec a, vec b)
    vec vsqrt(vec a)
    vec add_if_less(vec a, vec b, vec to, vec c)
    vec min_if_less(vec a, vec b, vec to, vec c)
    vec vfma(vec a, vec b, vec c)
    vec spliced(vec low, vec high, int64_t count)
    vec lane_order(const uint8_t* source)
    vec permuted(vec a, vec order)
    vec lane_numbers()
    uint64_t mask_bits(vec mask)
    int lowest_bit(uint64_t bits)
    double lane_sum(vec a)
    double lane_max(vec a)

ctypedef Py_ssize_t size


cdef inline size append_set_bits(uint64_t bits, size first, int64_t* to, size count) noexcept nogil:
    """Append `first + i` for each set bit i, and return the new count."""
    while bits:
        to[count] = first + lowest_bit(bits)
        count += 1
        bits &= bits - 1
    return count


cdef inline void add_compensated(double* total, double term) noexcept nogil:
    """Kahan's sum: `total[1]` carries what `total[0]` lost."""
    cdef double corrected = term - total[1], result = total[0] + corrected
    total[1] = (result - total[0]) - corrected
    total[0] = result


cdef inline double* on_cache_line(double* memory) noexcept nogil:
    """At most 8 doubles further on."""
    return <double*>((<size_t>memory + 63) // 64 * 64)


cdef inline double unit_scale(double magnitude) noexcept nogil:
    """The power of two that brings `magnitude` near 1, so that squares stay in range."""
    cdef int exponent
    frexp(magnitude, &exponent)
    return ldexp(1.0, -max(-1000, min(exponent, 1000)))

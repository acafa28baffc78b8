/* The vector type and the few operations on it. Nothing else in the kernel knows the CPU. */
#ifndef FASTLOSS_SIMD_H
#define FASTLOSS_SIMD_H

#include <stdint.h>

/* A tile is specialised by calling it with constants, which works only if it is really inlined. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))

/* LANES may be set from outside, to run the AVX-512 tile shapes on a CPU that lacks AVX-512. */
#if defined(LANES)
#elif defined(__AVX512F__)
#include <immintrin.h>
#define LANES 8
#define X86(op) _mm512_##op##_pd
#define X86_FMA
#elif defined(__AVX2__)
#include <immintrin.h>
#define LANES 4
#define X86(op) _mm256_##op##_pd
#ifdef __FMA__ /* the user's own flags may give the baseline AVX2 without it */
#define X86_FMA
#endif
#elif defined(__SSE2__)
#include <emmintrin.h>
#define LANES 2
#define X86(op) _mm_##op##_pd
#elif defined(__aarch64__)
#include <arm_neon.h>
#define LANES 2
#define NEON
#else
#define LANES 2
#endif

/* Rows are stored in strips of one size on every CPU (table.pxi). */
enum { STRIP = 16, STRIP_VECTORS = STRIP / LANES };

/* A tile is some weight sets by some vectors of rows. With few features the weights want registers too;
 * a lone set needs more rows in flight to hide the multiply-add's latency. */
enum { TILE_SETS = 4, TILE_VECTORS = 2 };
#if LANES == 8
enum { NARROW_SETS = 4, GENERAL_SETS = 4, PROJECTED_SETS = 8, LONE_VECTORS = 2 };
#else
enum { NARROW_SETS = 3, GENERAL_SETS = 2, PROJECTED_SETS = 4, LONE_VECTORS = 4 };
#endif

/* With categories, a lone set's tile spans strips: so many rows pay for getting ready to look a category up. */
enum { CODED_VECTORS = LANES == 8 ? 4 : LONE_VECTORS };

/* Sets lie in panels of one size on every CPU (panel.pxi). A tile there is some vectors of sets by some rows. */
enum { PANEL = 32, PANEL_VECTORS = 4, PANEL_ROWS = LANES == 8 ? 4 : 2 };

/* A tile of the Gram matrix is this many columns by as many. */
enum { GRAM_TILE = LANES == 8 ? 4 : 3 };

typedef double vec __attribute__((vector_size(8 * LANES)));
typedef double unaligned_vec __attribute__((vector_size(8 * LANES), aligned(8)));
typedef int64_t vec_bits __attribute__((vector_size(8 * LANES)));

#define OP static CYTHON_INLINE
#define EACH_LANE for (int i = 0; i < LANES; i++)

OP vec splat(double a) { return a - (vec){0}; }
OP vec load(const double *from) { return *(const unaligned_vec *)from; }
OP void store(double *to, vec a) { *(unaligned_vec *)to = a; }
/* A load into a register. GCC would otherwise load again for each use, and the tile would wait on its loads. */
OP vec load_once(const double *from) {
    vec a = load(from);
#ifdef X86
    __asm__("" : "+v"(a));
#endif
    return a;
}
/* A vector of table entries. Plain loads beat the gather instruction, threefold on Zen 5. */
#if LANES == 8
#define LOOKED_UP(t, at) (vec){t[at[0]], t[at[1]], t[at[2]], t[at[3]], t[at[4]], t[at[5]], t[at[6]], t[at[7]]}
#elif LANES == 4
#define LOOKED_UP(t, at) (vec){t[at[0]], t[at[1]], t[at[2]], t[at[3]]}
#else
#define LOOKED_UP(t, at) (vec){t[at[0]], t[at[1]]}
#endif
OP vec look_up(const double *table, const int32_t *at) { return LOOKED_UP(table, at); }
OP vec look_up_short(const double *table, const uint16_t *at) { return LOOKED_UP(table, at); }
/* Up to SHELF entries fit in four registers, where a shuffle finds them. `room` is SHELF or half of it. */
#if defined(X86) && LANES == 8
enum { SHELF = 32 };
OP void shelve(vec *shelf, const double *entries, int64_t count, int room) {
    const uint64_t there = (UINT64_C(1) << count) - 1;
    for (int i = 0; i < room / 8; i++)
        shelf[i] = _mm512_maskz_loadu_pd((__mmask8)(there >> 8 * i), (const void *)((uintptr_t)entries + 64 * i));
}
OP vec from_shelf(const vec *shelf, const uint16_t *at, int64_t first, int room) {
    const __m512i places = _mm512_cvtepu16_epi64(_mm_loadu_si128((const __m128i *)at)) - first;
    const vec low = _mm512_permutex2var_pd(shelf[0], places, shelf[1]);
    if (room < SHELF) return low;
    const vec high = _mm512_permutex2var_pd(shelf[2], places, shelf[3]);
    return _mm512_mask_blend_pd(_mm512_test_epi64_mask(places, _mm512_set1_epi64(16)), low, high);
}
#else
enum { SHELF = 0 };
OP void shelve(vec *shelf, const double *entries, int64_t count, int room) {}
OP vec from_shelf(const vec *shelf, const uint16_t *at, int64_t first, int room) { return splat(0); }
#endif
/* Four numbers at once, whatever the vector's width. The compiler does not find this by itself. */
typedef double four_doubles __attribute__((vector_size(32), aligned(8)));
#define FOUR(from) (four_doubles){from[0], from[1], from[2], from[3]}
OP void add_four(double *to, const double *from) { *(four_doubles *)to += FOUR(from); }
/* The same, of `once` times the scale and `twice` times its square. */
OP void add_four_scaled(double *to, const double *once, const double *twice, double scale) {
    *(four_doubles *)to += (FOUR(once) + FOUR(twice) * scale) * scale;
}
/* Into the second-level cache, since the first is full of the batch at hand.
 * The place may lie past the end of the array, so it is worked out as an integer. */
OP void prefetch(const double *from, intptr_t doubles_on) {
    __builtin_prefetch((const void *)((uintptr_t)from + sizeof(double) * (uintptr_t)doubles_on), 0, 2);
}

/* A mask has all bits set in the lanes where it holds. */
OP vec less(vec a, vec b) { return (vec)(a < b); }
#if defined(X86)
OP vec where(vec mask, vec a) { return X86(and)(mask, a); }
OP vec unless(vec mask, vec a) { return X86(andnot)(mask, a); }
OP vec either(vec a, vec b) { return X86(or)(a, b); }
#else
OP vec where(vec mask, vec a) { return (vec)((vec_bits)mask & (vec_bits)a); }
OP vec unless(vec mask, vec a) { return (vec)(~(vec_bits)mask & (vec_bits)a); }
OP vec either(vec a, vec b) { return (vec)((vec_bits)a | (vec_bits)b); }
#endif
OP vec choose(vec mask, vec a, vec b) { return either(where(mask, a), unless(mask, b)); }
OP vec vabs(vec a) { return unless(splat(-0.0), a); }

/* `negative` in the lanes where a is below zero, else `positive`; either one where it is -0.0. */
#if defined(X86) && LANES == 8
OP vec by_sign(vec a, vec negative, vec positive) {
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, splat(0), _CMP_LT_OQ), positive, negative);
}
#elif defined(X86) && LANES == 4
OP vec by_sign(vec a, vec negative, vec positive) { return _mm256_blendv_pd(positive, negative, a); }
#else
OP vec by_sign(vec a, vec negative, vec positive) { return choose(less(a, splat(0)), negative, positive); }
#endif

/* Lane i of `permuted(a, lane_order(from))` is lane from[i] of a. */
#if defined(X86) && LANES == 8
OP vec lane_order(const uint8_t *from) { return (vec)_mm512_cvtepu8_epi64(_mm_loadl_epi64((const __m128i *)from)); }
OP vec permuted(vec a, vec order) { return _mm512_permutexvar_pd((__m512i)order, a); }
#elif defined(X86) && LANES == 4 /* this shuffle moves halves of doubles */
OP vec lane_order(const uint8_t *from) {
    const vec_bits twice = (vec_bits)_mm256_cvtepu8_epi64(_mm_loadl_epi64((const __m128i *)from)) << 1;
    return (vec)(twice | (twice + 1) << 32);
}
OP vec permuted(vec a, vec order) { return (vec)_mm256_permutevar8x32_ps((__m256)a, (__m256i)order); }
#else
OP vec lane_order(const uint8_t *from) {
    vec_bits order = {0};
    EACH_LANE order[i] = from[i];
    return (vec)order;
}
OP vec permuted(vec a, vec order) {
    vec moved = a;
    EACH_LANE moved[i] = a[((vec_bits)order)[i]];
    return moved;
}
#endif

OP vec lane_numbers(void) {
    static const double numbers[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    return load(numbers);
}

/* vmax and vmin are undefined for NaN. */
#if defined(X86)
OP vec vmax(vec a, vec b) { return X86(max)(a, b); }
OP vec vmin(vec a, vec b) { return X86(min)(a, b); }
OP vec vsqrt(vec a) { return X86(sqrt)(a); }
#elif defined(NEON)
OP vec vmax(vec a, vec b) { return vmaxq_f64(a, b); }
OP vec vmin(vec a, vec b) { return vminq_f64(a, b); }
OP vec vsqrt(vec a) { return vsqrtq_f64(a); }
#else
OP vec vmax(vec a, vec b) { return choose(less(b, a), a, b); }
OP vec vmin(vec a, vec b) { return choose(less(a, b), a, b); }
OP vec vsqrt(vec a) { EACH_LANE a[i] = __builtin_sqrt(a[i]); return a; }
#endif

/* max(|a|, |b|) */
#if defined(X86) && LANES == 8 && defined(__AVX512DQ__)
OP vec larger_size(vec a, vec b) { return _mm512_range_pd(a, b, 11); }
#else
OP vec larger_size(vec a, vec b) { return vmax(vabs(a), vabs(b)); }
#endif

/* In the lanes where a < b, `to` plus `c`, or the lesser of the two; elsewhere `to`. */
#if defined(X86) && LANES == 8
OP vec add_if_less(vec a, vec b, vec to, vec c) {
    return _mm512_mask_add_pd(to, _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), to, c);
}
OP vec min_if_less(vec a, vec b, vec to, vec c) {
    return _mm512_mask_min_pd(to, _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), to, c);
}
#else
OP vec add_if_less(vec a, vec b, vec to, vec c) { return to + where(less(a, b), c); }
#if defined(X86) /* where its first operand is NaN, this minimum gives the second */
OP vec min_if_less(vec a, vec b, vec to, vec c) { return X86(min)(either((vec)(a >= b), c), to); }
#else
OP vec min_if_less(vec a, vec b, vec to, vec c) { return choose(less(a, b), vmin(to, c), to); }
#endif
#endif

/* `low` in the lanes below `count`, else `high`. */
#if defined(X86) && LANES == 8
OP vec spliced(vec low, vec high, int64_t count) { return _mm512_mask_blend_pd((__mmask8)(255 << count), low, high); }
#else
OP vec spliced(vec low, vec high, int64_t count) {
    static const double signs[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return by_sign(load(signs + 8 - count), low, high);
}
#endif

/* a * b + c. The build turns contraction off, so only this fuses and every tile rounds alike. */
#if defined(X86_FMA)
OP vec vfma(vec a, vec b, vec c) { return X86(fmadd)(a, b, c); }
#elif defined(NEON)
OP vec vfma(vec a, vec b, vec c) { return vfmaq_f64(c, a, b); }
#else
OP vec vfma(vec a, vec b, vec c) { return a * b + c; }
#endif

/* Bit i is set where lane i of the mask holds. */
#if defined(X86) && LANES == 8
OP uint64_t mask_bits(vec mask) { return _mm512_test_epi64_mask((__m512i)mask, (__m512i)mask); }
#elif defined(X86)
OP uint64_t mask_bits(vec mask) { return (uint64_t)X86(movemask)(mask); }
#else
OP uint64_t mask_bits(vec mask) {
    uint64_t bits = 0;
    EACH_LANE bits |= (uint64_t)(((vec_bits)mask)[i] & 1) << i;
    return bits;
}
#endif
OP int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }

OP double lane_sum(vec a) {
#if LANES == 8
    return ((a[0] + a[4]) + (a[2] + a[6])) + ((a[1] + a[5]) + (a[3] + a[7]));
#elif LANES == 4
    return (a[0] + a[2]) + (a[1] + a[3]);
#else
    return a[0] + a[1];
#endif
}

OP double lane_max(vec a) {
    double most = a[0];
    EACH_LANE most = a[i] > most ? a[i] : most;
    return most;
}

#endif

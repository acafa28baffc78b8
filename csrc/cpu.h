/* Which kernel builds this CPU and its operating system can run. */
#if defined(__x86_64__)
static int has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
static int has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
}
#else
static int has_avx2(void) { return 0; }
static int has_avx512(void) { return 0; }
#endif

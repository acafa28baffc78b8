"""Asks the CPU what it can run. Built without vector flags: importing a wider build may crash."""

cdef extern from "cpu.h":
    bint has_avx2()
    bint has_avx512()


def levels():
    return ["baseline"] + ["avx2"] * has_avx2() + ["avx512"] * has_avx512()

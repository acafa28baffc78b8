"""Builds the kernel once for each CPU level. Everything else is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Contraction is off so that only the kernel's explicit fused multiply-adds fuse.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
LEVELS = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):
    LEVELS["avx2"] = ["-mavx2", "-mfma"]
    LEVELS["avx512"] = ["-mavx512f", "-mavx512dq", "-mfma"]


class BuildKernels(build_ext):
    def build_extensions(self):
        # GCC otherwise reorders the tile's arithmetic into an order that runs a fifth slower.
        if "clang" not in os.popen(f"{self.compiler.compiler_so[0]} --version").read():
            for module in self.extensions:
                module.extra_compile_args.append("-fno-tree-ter")
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()


def extension(name, flags):
    return Extension(
        f"fastloss.kernel._{name}",
        [f"csrc/_{name}.pyx"],
        include_dirs=["csrc"],
        depends=sorted(map(str, Path("csrc").glob("*.h"))),
        extra_compile_args=FLAGS + flags,
    )


setup(
    cmdclass={"build_ext": BuildKernels},
    ext_modules=cythonize(
        [extension(name, flags) for name, flags in [*LEVELS.items(), ("cpu", [])]],
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
        },
    ),
)

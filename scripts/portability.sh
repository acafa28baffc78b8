#!/usr/bin/env bash
# Runs the suite on a copy of the tree that is built or run another way. Arguments after the first go to pytest.
#
#   sanitize  AddressSanitizer and UndefinedBehaviorSanitizer (GCC)
#   clang     built with Clang
#   lanes     AVX-512's eight lanes and tile shapes in portable C, for a CPU without AVX-512
#   oldest    the oldest version that the package admits of every dependency, extras included
#   old-cpu   an emulated x86 CPU without AVX (Debian: qemu-user)
#   arm       emulated aarch64 (Debian: qemu-user, gcc-aarch64-linux-gnu)
set -euo pipefail
mode=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$(dirname "$0")/.."
export FASTLOSS_DATA=${FASTLOSS_DATA:-$PWD/../shared/data}
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$work"
cd "$work"
export PYTHONPATH=$work/src
python=$(python -c 'import sys; print(sys.executable)')
slowed=(-m "not large and not native")

build() { env "$@" "$python" setup.py --quiet build_ext --inplace; }

# An executable that starts an interpreter under an emulator, and which subprocesses then start too.
emulated() {
    printf '#!/bin/sh\nexec %s -0 "$0" %s "$@"\n' "$1" "$2" > emulated-python
    chmod +x emulated-python
    python=$work/emulated-python
}

case $mode in
sanitize)
    checks="-fsanitize=address,undefined -fno-sanitize-recover=all"
    sed -i 's/"-O3"/"-O1"/' setup.py  # with the checks, unrolling the tile's copies takes half an hour
    build CFLAGS="$checks -fno-wrapv" LDFLAGS="$checks"
    export LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
    export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
    set -- --capture=sys "${slowed[@]}" "$@"
    ;;
clang)
    build CC=clang LDSHARED="clang -shared"
    ;;
lanes)
    build CFLAGS="-DLANES=8 -Wno-psabi"
    set -- "${slowed[@]}" "$@"
    ;;
oldest)
    pins=$("$python" -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]
print(*(each.replace(">=", "==") for each in sum(project["optional-dependencies"].values(), project["dependencies"])))')
    "$python" -m venv oldest
    oldest/bin/pip install --quiet "pip>=25.1"
    set -f  # the pins hold brackets
    oldest/bin/pip install --quiet --editable . --group test $pins
    python=oldest/bin/python
    ;;
old-cpu)
    build
    PYTHONPATH+=:$("$python" -c 'import site; print(site.getsitepackages()[0])')
    export PYTHONHOME=$("$python" -c 'import sys; print(sys.base_prefix)')
    emulated "qemu-x86_64 -cpu Westmere" "$(realpath "$python")"
    # Of polars, only a separate build runs without AVX.
    env -u PYTHONHOME python -m pip install --quiet --no-deps --target compat polars-runtime-compat
    PYTHONPATH+=:$work/compat
    set -- "${slowed[@]}" "$@"
    ;;
arm)
    mkdir -p apt/lists/partial apt/cache/archives/partial root
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(whoami)")
    apt+=(-o Dir::State::lists="$work/apt/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$work/apt/cache")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends python3 libpython3-dev libstdc++6 libgomp1
    for package in apt/cache/archives/*.deb; do dpkg-deb --extract "$package" root; done
    version=$(readlink root/usr/bin/python3 | sed 's/python//')
    dependencies=$("$python" -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"])')
    "$python" -m pip install --quiet --target site --python-version "$version" --only-binary :all: \
        --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 --group test $dependencies
    "$python" setup.py --quiet --version  # turns the Cython into C
    for module in baseline cpu; do
        aarch64-linux-gnu-gcc -shared -fPIC -O3 -ffp-contract=off -fno-math-errno -Icsrc \
            -I"root/usr/include/python$version" -idirafter root/usr/include \
            "build/csrc/_$module.c" -o "src/fastloss/kernel/_$module.so"
    done
    export PYTHONHOME=$work/root/usr PYTHONPATH=$PYTHONPATH:$work/site
    emulated "qemu-aarch64 -L $work/root" "$work/root/usr/bin/python$version"
    set -- "${slowed[@]}" "$@"
    ;;
*)
    echo "unknown mode: $mode" >&2
    exit 2
    ;;
esac
"$python" -c 'import numpy, platform, fastloss.kernel as k; print(platform.machine(), numpy.__version__, k.runnable(), k.__file__)'
"$python" -m pytest --quiet "$@"

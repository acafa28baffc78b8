"""Input past a limit is refused before any memory is spent on it."""

import os
import subprocess
import sys

import pytest

# The cap is 256 MB over what the imports take. Each case would need gigabytes.
PRELUDE = """
import resource, numpy as np, pyarrow.compute, fastloss as fl
orders = fl.Dataset([[1, 2]], [3])
fl.read({"id": ["a"], "y": [1]}, "y", categorical=["id"], threads=1)
used = next(int(line.split()[1]) for line in open("/proc/self/status") if "VmData" in line) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + (256 << 20), resource.RLIM_INFINITY))
"""


@pytest.mark.native
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("fl.Dataset(np.broadcast_to(1, (10**6, 2001)), np.zeros(10**6))", "over the limit of 2,000"),
        ("fl.read({str(j): range(10**6) for j in range(2002)}, '0')", "over the limit of 2,000"),
        ("fl.evaluate(orders, np.broadcast_to(1.0, (10**8, 3)), 'mae')", "too many"),
        ("fl.best(orders, np.broadcast_to(np.int8(1), (10**8, 3)), 'mae')", "too many"),
        ("fl.grid(orders, [0, 0, 0], dict.fromkeys(orders.names, range(1000)))", "too many"),
        ("fl.grid(orders, [0, 0, 0], {'x0': range(10**12)})", "too many"),
        ("fl.sweep(orders, [0, 0, 0], 'x0', 'mae', range(10**8))", "too many"),
        (
            "fl.read({'id': np.arange(10**6) % 100_001, 'y': np.zeros(10**6)}, 'y', categorical=['id'], threads=1)",
            "'id' has over 100,000 levels",
        ),
        (
            "fl.read({'id': np.arange(10**6) % 5000, 'shop': np.arange(10**6) % 2002, 'y': np.zeros(10**6)}, 'y', "
            "categorical=['id', 'shop'], threads=1)",
            "'shop' has too many levels",
        ),
        (
            "fl.stream({'id': np.arange(10**6), 'y': np.zeros(10**6)}, 'y', categorical=['id'], threads=1)",
            "'id' has over 100,000 levels",
        ),
    ],
)
def test_refused_under_a_memory_cap(code, message):
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    done = subprocess.run([sys.executable, "-c", PRELUDE + code], capture_output=True, text=True, env=environment)
    last_line = done.stderr.splitlines()[-1]
    assert last_line.startswith("ValueError")
    assert message in last_line

import os
from pathlib import Path

import pytest
from hypothesis import settings

import fastloss as fl
from fastloss import kernel

from .examples import MINUTES, NAMES, X

os.environ.setdefault("MPLBACKEND", "agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

REAL_DATA = Path(os.environ.get("FASTLOSS_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(params=kernel.runnable())
def build(request):
    """Each kernel build that this CPU can run, in turn."""
    before = kernel.name
    kernel.use(request.param)
    yield request.param
    kernel.use(before)


@pytest.fixture(scope="session")
def real_data():
    if not (REAL_DATA / "flights.parquet").exists():
        pytest.skip("the real data sets are absent; FASTLOSS_DATA names their folder")
    return REAL_DATA


@pytest.fixture
def five():
    """The tutorial's five orders, the last one corrupted."""
    return fl.Dataset(X, MINUTES, NAMES)


@pytest.fixture
def four():
    return fl.Dataset(X[:4], MINUTES[:4], NAMES)


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def write(content, name="orders.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write

# Every target sets up what it needs in .venv. Choose the interpreter with `make PYTHON=python3.12 ...`.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
SOURCES := setup.py pyproject.toml $(wildcard csrc/*)

.PHONY: demo test lint bench test-large campaign sanitize test-clang test-lanes test-arm test-old-cpu test-oldest clean

demo: .venv/built
	$(BIN)/fastloss demo

test: .venv/with-test
	$(BIN)/pytest

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint csrc/*.pyx csrc/*.pxi benchmarks/*.pyx
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/with-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/pytest benchmarks --benchmark-quiet $(ARGS)

test-large: .venv/with-test
	$(BIN)/pytest -m large

campaign: .venv/with-test
	$(BIN)/python -m tests.campaign 0 140000
	for first in 0 100000 130000; do $(BIN)/python -m tests.bounded small $$first 3000 || exit; done
	for first in 0 100000 130000; do $(BIN)/python -m tests.bounded stepped $$first 500 || exit; done
	for first in 0 2000 2600; do OMP_NUM_THREADS=1 $(BIN)/python -m tests.bounded realistic $$first 30 || exit; done
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.realistic 0 3000

# The suite under other compilers, CPUs and versions: see scripts/portability.sh.
sanitize test-clang test-lanes test-arm test-old-cpu test-oldest: .venv/with-test
	bash scripts/portability.sh $(@:test-%=%) $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"

.venv/built: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q src  # as an ordinary install does; without it, a command may start twice as slowly
	touch $@

.venv/with-%: .venv/built
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

clean:
	rm -rf .venv build dist src/*.egg-info src/fastloss/kernel/*.so

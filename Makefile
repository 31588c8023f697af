PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-installs test-oldest lint benchmarks

demo: $(VENV)/.base
	$(BIN)/glu-fast demo

# Kernels check no bounds, so their tests run once more with checks on, in a cache of their own.
test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile
	OMP_NUM_THREADS=1 NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$$(mktemp -d) $(BIN)/pytest -q -m kernel

test-installs: $(VENV)/.dev
	UV=$(abspath $(BIN))/uv PYTHON=$(abspath $(BIN))/python .ci/installs

# The same tests, with every dependency at its lower bound.
test-oldest: $(VENV)/.dev
	$(PYTHON) -m venv --clear build/oldest
	build/oldest/bin/pip install -q "torch==2.13.0"
	$(BIN)/uv pip install -q --python build/oldest --resolution lowest-direct -e ".[all,dev]"
	OMP_NUM_THREADS=1 NUMBA_CACHE_DIR=build/oldest/kernels build/oldest/bin/pytest -q -n auto --maxprocesses 4

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(VENV)/.dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[all,dev]" "torch==2.13.0"
	touch $@ $(VENV)/.base

# ONNX Runtime has no build for a later Python than .python-version names. The demo does not need it.
PYTHON ?= $(or $(shell command -v python$(shell cat .python-version)),python3)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-installs lint benchmarks check-gpu check-gpu-training

demo: $(VENV)/.base
	$(BIN)/glu-fast demo

# Kernels check no bounds, so their tests run once more with checks on, in a cache of their own.
test: $(VENV)/.dev $(if $(shell command -v npm),examples/javascript/node_modules)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile
	OMP_NUM_THREADS=1 NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$$(mktemp -d) $(BIN)/pytest -q -n 2 --dist loadfile -m kernel

test-installs: $(VENV)/.dev
	UV=$(abspath $(BIN))/uv PYTHON=$(abspath $(BIN))/python .ci/installs

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(VENV)/.dev
	$(BIN)/python -m benchmarks

# On a machine with a GPU. The two builds of ONNX Runtime cannot share an environment, so this makes one of its own.
check-gpu: check-gpu-training
	$(PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('PyTorch finds no GPU.')"
	$(PYTHON) -m venv --system-site-packages build/gpu
	build/gpu/bin/pip install -q -e ".[all-gpu,dev]"
	build/gpu/bin/pytest -q -m gpu
	build/gpu/bin/python -m benchmarks training serving

# This part needs only PyTorch and transformers, and downloads nothing.
check-gpu-training:
	PYTHONPATH=.:training:serving $(PYTHON) -m benchmarks.training_steps

examples/javascript/node_modules: examples/javascript/package-lock.json
	npm ci --silent --prefix examples/javascript
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

# uv installs PyTorch several times as fast as pip does.
$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q uv
	$(BIN)/uv pip install -q --python $(VENV) -e ".[all,dev]"
	touch $@ $(VENV)/.base

# Each target installs what it needs into $(VENV), at the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint notebooks jupyter benchmarks calibration lock

demo: $(VENV)/.has-core
	$(BIN)/conjugant

test: $(VENV)/.has-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadgroup $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: $(VENV)/.has-dev
	$(BIN)/python -m notebooks.run $(ARGS)

jupyter: $(VENV)/.has-dev $(VENV)/.has-jupyter
	$(BIN)/jupyter lab notebooks

benchmarks: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ARGS)

calibration: $(VENV)/.has-dev
	$(BIN)/python -m benchmarks.calibration $(ARGS)
	$(BIN)/python -m benchmarks.coverage

lock: $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --no-header --output-file constraints.txt $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".$(if $(filter core,$*),,[$*])"
	touch $@

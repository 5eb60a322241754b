PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint reference benchmarks

demo: .venv/installed
	$(BIN)/kernwise demo

# The tests' arrays are small, so processes use the cores better than threads do.
test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

reference: .venv/installed-dev
	$(BIN)/python docs/make_reference.py

benchmarks: .venv/installed-benchmarks
	$(BIN)/python -m benchmarks $(CASES)

# The benchmarks ran on this torch, which has no build for Python 3.15.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "torch==2.13.0; python_version < '3.15'" --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

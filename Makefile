# Each target installs what it needs into .venv first. PYTHON must be 3.11 or newer.
PYTHON ?= python3
PROFILE ?= quick
BIN := .venv/bin

# The tests run one process for each core, so each process keeps to one thread.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 NUMBA_NUM_THREADS=1 LOKY_MAX_CPU_COUNT=1

.PHONY: run test lab bench

run: .venv/installed
	$(BIN)/pemlife run --profile $(PROFILE)

test: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(ONE_THREAD) $(BIN)/pytest --numprocesses logical --maxprocesses 4

lab: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab notebooks/00_overview.ipynb --notebook-dir .

# `make bench JOBS="vmd whole"` runs only those.
bench: .venv/installed .venv-peers/installed .venv-mealpy/installed
	$(BIN)/python -m compileall -q lib
	$(BIN)/python tests/benchmarks/run.py $(JOBS)

# pip compiles every package but an editable one.
.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint requirements.lock --editable ".[test]"
	$(BIN)/python -m compileall -q lib
	touch $@

.venv-%/installed: tests/benchmarks/requirements-%.txt
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --requirement $<
	touch $@

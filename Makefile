PYTHON ?= python3
BIN := .venv/bin
# A worker for each core, with one thread each.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto

.PHONY: demo quick test lint

demo: .venv/.package
	$(BIN)/shiftcert demo

quick: .venv/.test
	$(PYTEST) -m "not slow"

test: .venv/.test
	$(PYTEST)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.package
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

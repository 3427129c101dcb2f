PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo quick test lint

demo: .venv/.package
	$(BIN)/shiftcert demo

quick: .venv/.test
	$(BIN)/pytest -q -n auto -m "not slow"

test: .venv/.test
	$(BIN)/pytest -q -n auto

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

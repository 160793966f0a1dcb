# Each target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test torture lint generate bench

demo: .venv/.product
	$(BIN)/rigctl demo

test: .venv/.dev
	$(BIN)/pytest -n auto $(ARGS)

torture: .venv/.dev
	RIG_TORTURE=1 $(BIN)/pytest -n auto --timeout 3600 $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/.product
	$(BIN)/python -m rigctl.generate

bench: .venv/.bench
	$(BIN)/python -m tests.bench $(ARGS)

.venv/.product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q rigd rigctl
	touch $@

.venv/.dev: .venv/.product
	$(BIN)/pip install --quiet --editable '.[postgres]' --group dev
	touch $@

.venv/.bench: .venv/.dev
	$(BIN)/pip install --quiet --group bench
	touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test check bench

demo: $(VENV)/.has-milk
	$(BIN)/milk demo

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n auto --dist loadfile $(ARGS)

check: $(VENV)/.has-test $(VENV)/.has-check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench ONLY=svm/grid TABLES=path/to/folder
bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ONLY) $(if $(TABLES),--tables $(TABLES))

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.$(if $(filter-out milk,$*),[$*])'
	@touch $@

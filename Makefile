PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test check wheel oldest api bench

demo: $(VENV)/.has-milk
	$(BIN)/milk demo

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n auto --dist loadfile $(ARGS)

check: $(VENV)/.has-test $(VENV)/.has-check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Build the wheel, and run the demo from it in an empty environment outside the checkout.
wheel: $(BIN)/python
	rm -rf dist && $(BIN)/python -m pip wheel -q --no-deps -w dist .
	cd "$$(mktemp -d)" && trap 'rm -rf "$$PWD"' EXIT && $(PYTHON) -m venv env \
		&& env/bin/python -m pip install -q "$(CURDIR)"/dist/*.whl && env/bin/milk demo && test -s milk-report.html

# The tests, on the lowest version of each dependency that pyproject.toml allows. It needs uv.
oldest:
	uv venv -q --clear --python $(PYTHON) build/oldest
	uv pip install -q --python build/oldest --resolution lowest-direct -r pyproject.toml --extra test -e .
	build/oldest/bin/python -m pytest -q -n auto --dist loadfile -W ignore::DeprecationWarning $(ARGS)

api: $(VENV)/.has-test
	$(BIN)/python docs/build_api.py

# make bench ONLY=svm/grid TABLES=path/to/folder
bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ONLY) $(if $(TABLES),--tables $(TABLES))

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.$(if $(filter-out milk,$*),[$*])'
	@touch $@

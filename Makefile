PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-avx2 check wheel oldest lock api bench

demo: $(VENV)/.has-milk
	$(BIN)/milk demo

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n auto --dist loadfile $(ARGS)

# The same tests, compiled for the 256-bit vectors that most laptops have. It needs an x86 processor with AVX2.
test-avx2:
	NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx,+avx2,+fma NUMBA_CACHE_DIR="$(CURDIR)/build/avx2" $(MAKE) test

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

# Pin what the targets above install, for every platform and Python. To move to newer versions: make lock ARGS=--upgrade
lock:
	uv pip compile -q --universal --python-version 3.14 --extra test --extra check --no-emit-package milk-ml \
		--no-annotate --custom-compile-command "make lock" pyproject.toml -o constraints.txt $(ARGS)

api: $(VENV)/.has-test
	$(BIN)/python docs/build_api.py

# make bench ONLY=svm/grid TABLES=path/to/folder
bench: build/bench/.ready
	build/bench/bin/python -m benchmarks $(ONLY) $(if $(TABLES),--tables $(TABLES))

# The peers have an environment of their own, since some need older libraries than the tests do.
build/bench/.ready: pyproject.toml
	$(PYTHON) -m venv build/bench && build/bench/bin/python -m pip install -q -e '.[bench]'
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e '.$(if $(filter-out milk,$*),[$*])'
	@touch $@

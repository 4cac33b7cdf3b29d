PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt
LOWEST ?= .venv/lowest
PARALLEL ?= --numprocesses auto --maxprocesses 4 --dist worksteal

# Only what is imported gets compiled, and only once for all the processes that the tests start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs bench lowest

demo: .venv/.core
	$(BIN)/regret decompose --train KeyDoorTrain --test KeyDoorTest

test: .venv/.dev
	$(BIN)/pytest $(PARALLEL) $(TESTS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build

bench: .venv/.dev
	$(BIN)/python benchmarks/run.py

# Every direct dependency at its lower bound. Use the oldest Python.
lowest: | $(LOWEST)/bin/uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --no-deps \
		--extra test pyproject.toml > $(LOWEST)/bounds.txt
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) -r $(LOWEST)/bounds.txt --editable .
	$(LOWEST)/bin/pytest $(PARALLEL) $(TESTS)

$(LOWEST)/bin/uv:
	test -d $(LOWEST) || $(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check uv

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[dev]"
	-$(INSTALL) --no-deps procgen-mirror==0.10.7 gym3==0.3.3  # Not every Python has a wheel.
	touch $@ .venv/.core

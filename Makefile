PYTHON ?= python3
BIN = .venv/bin
# A process for each core, and so one thread for each process.
PYTEST = OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test slow manual lint bench install

demo: install
	$(BIN)/ranvier demo

test: install
	$(PYTEST) -m "not slow"

slow: install
	$(PYTEST) -m slow

manual: install
	$(PYTEST) --dist load tests/manual.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/pip install --quiet -e '.[bench]'
	$(BIN)/ranvier bench

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@

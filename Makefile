PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test slow manual lint bench install

demo: install
	$(BIN)/ranvier demo

test: install
	$(BIN)/pytest -m "not slow"

slow: install
	$(BIN)/pytest -m slow

manual: install
	$(BIN)/pytest tests/manual.py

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

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint sample

demo: .venv/.core
	rm -rf .demo
	$(BIN)/qverdict demo .demo

test: .venv/.test
	$(BIN)/pytest -n auto

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/zizmor --offline --quiet .github/workflows

# Redraws the simulated figures of the sample workspace.
sample: .venv/.sample
	$(BIN)/python -m sample

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lint-js docs bench sample screenshots

demo: .venv/.core
	rm -rf .demo
	$(BIN)/qverdict demo .demo --yes

test: .venv/.test
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/zizmor --offline --quiet .github/workflows

# Needs Node.js. The browser tests use axe-core once it is installed.
lint-js: .venv/js
	.venv/js/node_modules/.bin/biome ci

.venv/js: | $(BIN)/python
	npm install --silent --prefix $@ @biomejs/biome@~2.6 axe-core@4

docs: .venv/.core
	$(BIN)/python tools/commands.py
	$(BIN)/python tools/schemas.py

bench: .venv/.test
	$(BIN)/python -m benchmarks

screenshots: .venv/.test demo
	$(BIN)/python docs/images/screenshots.py .demo/_site

# Draws the simulated results and examples that the sample workspace lacks.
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

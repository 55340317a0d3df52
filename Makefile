PYTHON ?= python3
BIN := .venv/bin
JS := .venv/js/node_modules/.bin

.PHONY: run test lint

run: .venv/installed
	$(BIN)/gatescope

# The workers fill the cores, so idle threads of the maths libraries must not spin.
test: .venv/installed-test
	OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# mypy does not follow the package mapping of pyproject.toml, so it is shown the tree by that name.
lint: .venv/installed-lint .venv/js/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/types && ln -sfn ../.. build/types/gatescope
	MYPYPATH=build/types $(BIN)/mypy -p gatescope.core -p gatescope.components -p gatescope.cli
	$(JS)/biome lint --error-on-warnings $(shell find assets components -name '*.js')
	$(JS)/tsc --project .ci/js

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gatescope needs Python 3.11 or newer")'
	$(PYTHON) -m venv .venv

# No lock file, which would name a registry: these bring no package whose version is open.
.venv/js/installed: Makefile | $(BIN)/python
	npm install --prefix .venv/js --no-package-lock --no-audit --no-fund --ignore-scripts \
		typescript@5.9.3 @biomejs/biome@2.6.12
	touch $@

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[$*]"
	touch $@ .venv/installed

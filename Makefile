# The interpreter that .python-version names if it is on PATH, or else python3.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# Jupyter refuses to start as root, as in a container, without this option.
LAB_OPTIONS ?= $(if $(filter 0,$(shell id -u)),--allow-root)

.PHONY: bench constraints docs lab lint lint-js release-check test test-fast

lab: $(VENV)/installed
	$(BIN)/python -c "import tonggraph_nb; tonggraph_nb.warm_up()"
	$(BIN)/jupyter lab --LabApp.default_url=/lab/tree/notebooks/01-build-a-network.ipynb $(LAB_OPTIONS)

lint: $(VENV)/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-js: node_modules/.package-lock.json
	npm run --silent lint

test: lint
	$(BIN)/pytest

test-fast: $(VENV)/installed-for-tests
	$(BIN)/pytest --quiet -m "not slow and not browser" tonggraph_nb tests

docs: $(VENV)/installed-for-tests
	rm -rf build/site-source
	mkdir -p build/site-source
	cp -r CHANGELOG.md CONTRIBUTING.md LICENSE docs notebooks build/site-source
	cat README.md docs/site/contents.md >build/site-source/index.md
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs/site build/site-source build/site

release-check:
	PYTHON=$(PYTHON) bash tests/release-check.sh $(CHECKS)

# Pin the latest release of every package in the development environment. Furo requires
# sphinx-basic-ng, which has only pre-releases.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/python -m pip install --quiet --only-final :all: --all-releases sphinx-basic-ng --editable ".[docs,test]"
	build/constraints/bin/python -m pip list --format freeze --exclude-editable --exclude pip >constraints.txt

bench: $(VENV)/installed-for-tests .peers/networks/installed .peers/pgmax/installed
	$(BIN)/python -m benchmarks $(PARTS)

.peers/%/installed: benchmarks/peers/%.txt
	$(PYTHON) -m venv .peers/$*
	.peers/$*/bin/python -m pip install --quiet --requirement $<
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/installed-for-tests: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[docs,test]"
	touch $@ $(VENV)/installed

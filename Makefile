PYTHON ?= python3
BIN := .venv/bin
# A worker that runs out of tests takes some from the other, since the slowest come last.
SPREAD := -n 2 --dist worksteal

.PHONY: demo test quick lint lint-page docs benchmark boundscheck
.PHONY: test-light test-oldest test-newest test-pillow test-rllib

# Trains for two minutes, into a new folder each time, and evaluates the result.
demo: .venv/.installed
	@set -e; run=runs/demo-$$(date +%Y%m%d-%H%M%S); \
	$(BIN)/zwijn train --players 2 --minutes 2 --out $$run; \
	for opponent in random greedy expert; do echo; $(BIN)/zwijn evaluate $$run $$opponent --players 2; done

test: lint
	$(BIN)/pytest $(SPREAD)

# The suite with every index of the compiled code checked.
boundscheck: .venv/.installed-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest $(SPREAD)

# MoviePy holds the tests' Pillow back, so the pictures are also tested with the one that users get.
test-pillow: .venv/.installed-dev
	$(BIN)/pip install --quiet --upgrade --no-deps --target .venv-pillow pillow
	PYTHONPATH=.venv-pillow $(BIN)/pytest $(SPREAD) tests/env/test_picture.py tests/agents/play/test_replay.py

# What the tests need beside the project. Those that need more are skipped.
TEST_TOOLS := pytest pytest-xdist pexpect psutil hypothesis playwright moviepy build 'setuptools>=77'

# The tests with the lowest version of each dependency that pyproject.toml allows.
test-oldest:
	test -x .venv-oldest/bin/pip || $(PYTHON) -m venv .venv-oldest
	sed -n '/^dependencies/,/^]/s/.*"\(.*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml >.venv-oldest/pins.txt
	.venv-oldest/bin/pip install --quiet -c .venv-oldest/pins.txt -e ".[openspiel]" $(TEST_TOOLS)
	.venv-oldest/bin/pytest $(SPREAD)

# The tests with what a plain install gets today. Name the newest Python as PYTHON=python3.15.
test-newest:
	test -x .venv-newest/bin/pip || $(PYTHON) -m venv .venv-newest
	.venv-newest/bin/pip install --quiet --upgrade --upgrade-strategy eager -e . $(TEST_TOOLS)
	.venv-newest/bin/pytest $(SPREAD)

# The install without torch, as the manual describes it.
test-light:
	test -x .venv-light/bin/pip || $(PYTHON) -m venv .venv-light
	.venv-light/bin/pip install --quiet --no-compile -r requirements-light.txt pytest
	.venv-light/bin/pip install --quiet --no-deps .
	.venv-light/bin/pytest tests/test_light.py
	test $$(du -sk .venv-light | cut -f1) -lt 585937  # 600 MB

docs: .venv/.installed-dev
	$(BIN)/python docs/generate.py
	$(BIN)/sphinx-build --quiet --fail-on-warning --nitpicky --fresh-env docs site

quick: lint
	$(BIN)/pytest $(SPREAD) -m "not slow"

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# The page's scripts, through TypeScript's checker and Biome. This needs Node.js.
lint-page: node_modules/.package-lock.json
	npm run --silent lint

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt torch
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

# The peers get an environment of their own, since the product needs none of them.
benchmark: .venv-benchmark/.installed
	.venv-benchmark/bin/python benchmarks/speed.py

.venv-benchmark/.installed: benchmarks/requirements.txt
	test -x .venv-benchmark/bin/pip || $(PYTHON) -m venv .venv-benchmark
	.venv-benchmark/bin/pip install --quiet -r benchmarks/requirements.txt
	.venv-benchmark/bin/pip install --quiet --no-deps -e .
	touch $@

# RLlib pins an older Gymnasium, so it gets an environment of its own.
test-rllib: .venv-rllib/.installed
	.venv-rllib/bin/pytest tests/examples/test_rllib.py

.venv-rllib/.installed: pyproject.toml constraints.txt
	test -x .venv-rllib/bin/pip || $(PYTHON) -m venv .venv-rllib
	.venv-rllib/bin/pip install --quiet -c constraints.txt torch
	.venv-rllib/bin/pip install --quiet -c constraints.txt -e . "ray[rllib]==2.61.*" pytest
	touch $@

PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
OPTIONS := $(if $(BACKEND),--unkind-backend=$(BACKEND)) $(if $(KUBERNETES),--unkind-kubernetes=$(KUBERNETES)) \
	$(if $(K),-k '$(K)') $(if $(JOBS),--numprocesses=$(JOBS))
PYTEST := $(BIN)/pytest $(OPTIONS)
SUITE := e2e --ignore=e2e/field --ignore=e2e/explore
TESTS := tests --ignore=tests/kind --ignore=tests/browser --ignore=tests/install

.PHONY: bench e2e explore long-life reproduce soak test test-browser test-example test-install test-kind test-slow lint setup

e2e: $(READY)
	rm -rf artifacts/e2e
	$(PYTEST) $(SUITE) --unkind-out=artifacts/e2e --junitxml=artifacts/junit.xml

soak: $(READY)
	$(BIN)/python e2e/soak.py $(if $(REPEAT),--repeat=$(REPEAT)) -- $(SUITE) $(OPTIONS)
	$(if $(K),,$(MAKE) long-life)

long-life: $(READY)
	rm -rf artifacts/long-life
	LIFETIME=$(LIFETIME) $(PYTEST) e2e/long_life.py --unkind-out=artifacts/long-life

explore: $(READY)
	$(BIN)/python e2e/explore/show.py $(if $(BACKEND),--backend=$(BACKEND)) $(if $(BUDGET),--budget=$(BUDGET)) \
		$(if $(JOBS),--jobs=$(JOBS)) $(if $(SHARD),--shard=$(SHARD)) $(K)

reproduce: $(READY)
	rm -rf artifacts/reproduce
	$(PYTEST) e2e/field $(if $(BUG),--bug=$(BUG)) --unkind-out=artifacts/reproduce --junitxml=artifacts/reproduce.xml

test: $(READY)
	rm -rf artifacts/test
	$(PYTEST) $(TESTS) -m 'not slow' \
		--numprocesses=2 --dist=loadfile --unkind-backend=$(or $(BACKEND),local) --unkind-out=artifacts/test

test-slow: $(READY)
	rm -rf artifacts/test-slow
	$(PYTEST) $(TESTS) -m slow --unkind-backend=$(or $(BACKEND),local) --unkind-out=artifacts/test-slow

# Needs Go on PATH.
test-example: $(READY)
	$(PYTEST) examples/go-operator --unkind-backend=$(or $(BACKEND),local) --unkind-out=artifacts/test-example

# Needs Chromium on PATH.
test-browser: $(READY)
	$(PYTEST) tests/browser --unkind-backend=local --unkind-out=artifacts/test-browser

# Fetches Python 3.11 and 3.13, and installs unkind under each.
test-install: $(READY)
	$(PYTEST) tests/install

# The tests of the kind back end itself, and those that must hold on real nodes as on simulated ones.
test-kind: $(READY)
	rm -rf artifacts/test-kind
	$(PYTEST) tests/kind tests/cluster/test_pod_cases.py tests/cluster/test_components.py tests/cluster/test_reset.py \
		tests/cluster/test_volumes.py --unkind-backend=kind --unkind-out=artifacts/test-kind

bench: $(READY)
	PYTHONPATH=tests:e2e $(BIN)/python -m bench $(K)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/actionlint.py .github/workflows/*.yml examples/nightly.yml

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("unkind needs Python 3.11+: make PYTHON=python3.11")'
	@# Debian ships venv without ensurepip; a pip outside the environment serves as well.
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv || $(PYTHON) -m pip --python $(BIN)/python install --quiet pip
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

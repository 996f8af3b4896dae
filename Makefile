PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
PYTEST := $(BIN)/pytest $(if $(BACKEND),--unkind-backend=$(BACKEND)) \
	$(if $(KUBERNETES),--unkind-kubernetes=$(KUBERNETES)) $(if $(K),-k '$(K)')

.PHONY: bench e2e explore reproduce test test-browser test-kind lint setup

e2e: $(READY)
	rm -rf artifacts/e2e
	$(PYTEST) e2e --ignore=e2e/field --ignore=e2e/explore --unkind-out=artifacts/e2e --junitxml=artifacts/junit.xml

explore: $(READY)
	$(BIN)/python e2e/explore/show.py $(if $(BACKEND),--backend=$(BACKEND)) $(if $(BUDGET),--budget=$(BUDGET)) $(K)

reproduce: $(READY)
	rm -rf artifacts/reproduce
	$(PYTEST) e2e/field $(if $(BUG),--bug=$(BUG)) --unkind-out=artifacts/reproduce --junitxml=artifacts/reproduce.xml

test: $(READY)
	rm -rf artifacts/test
	$(PYTEST) tests --ignore=tests/kind --ignore=tests/browser --numprocesses=2 --dist=loadfile --unkind-backend=$(or $(BACKEND),local) --unkind-out=artifacts/test

# Needs Chromium on PATH.
test-browser: $(READY)
	$(PYTEST) tests/browser --unkind-backend=local --unkind-out=artifacts/test-browser

# The tests of the kind back end itself, and those that must hold on real nodes as on simulated ones.
test-kind: $(READY)
	rm -rf artifacts/test-kind
	$(PYTEST) tests/kind tests/cluster/test_pod_cases.py tests/cluster/test_components.py tests/cluster/test_reset.py \
		--unkind-backend=kind --unkind-out=artifacts/test-kind

bench: $(READY)
	$(BIN)/python -m bench $(K)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("unkind needs Python 3.11+: make PYTHON=python3.11")'
	@# Debian ships venv without ensurepip; a pip outside the environment serves as well.
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv || $(PYTHON) -m pip --python $(BIN)/python install --quiet pip
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

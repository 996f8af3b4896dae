PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
PYTEST := $(BIN)/pytest $(if $(BACKEND),--unkind-backend=$(BACKEND)) \
	$(if $(KUBERNETES),--unkind-kubernetes=$(KUBERNETES)) $(if $(K),-k '$(K)')

.PHONY: e2e test lint setup

e2e: $(READY)
	rm -rf artifacts/e2e
	$(PYTEST) e2e --unkind-out=artifacts/e2e --junitxml=artifacts/junit.xml

test: $(READY)
	rm -rf artifacts/test
	$(PYTEST) tests --unkind-backend=$(or $(BACKEND),local) --unkind-out=artifacts/test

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

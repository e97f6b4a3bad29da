PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint .ci/constraints.txt
EDITABLE := --config-settings editable_mode=strict --editable
# A strict editable install links each file, so it is repeated when a folder gains or loses one.
SOURCES := $(shell find app grammar inputs kb miners ontology reports runtime web -type f ! -name '*.pyc' ! -name '*.nb?' | sort)
LINKED := $(VENV)/linked-$(firstword $(shell echo $(SOURCES) | cksum))
COMPILED := $(VENV)/compiled
STUDIES := $(patsubst examples/%/study.toml,%,$(wildcard examples/*/study.toml))
# The extras are installed without bytecode, since most of their modules are never imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint benchmarks clean

demo: $(COMPILED)
	@for study in $(filter-out heart,$(STUDIES)) heart; do \
		$(BIN)/fourfold run examples/$$study --out site/$$study || exit; done

test: $(VENV)/extra-test
	@$(MAKE) --no-print-directory --jobs 2 $(COMPILED) lint
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile --no-loadscope-reorder

lint: $(VENV)/extra-test $(LINKED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/extra-benchmarks $(COMPILED)
	@# pysubgroup asks for numpy 1, but runs on numpy 2.
	$(INSTALL) --no-deps pysubgroup==0.9.0
	$(BIN)/python -m benchmarks

clean:
	rm -rf $(VENV) build *.egg-info

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fourfold needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/extra-%: pyproject.toml .ci/constraints.txt | $(BIN)/python
	$(INSTALL) --no-compile $(EDITABLE) '.[$*]'
	@rm -f $(VENV)/linked-*
	@touch $@ $(LINKED)

$(LINKED): pyproject.toml .ci/constraints.txt | $(BIN)/python
	$(INSTALL) $(EDITABLE) .
	@rm -f $(VENV)/linked-*
	@touch $@

$(COMPILED): $(LINKED)
	$(BIN)/python -m compileall -q build
	$(BIN)/python -m fourfold.api.precompile
	@touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint .ci/constraints.txt
EDITABLE := --config-settings editable_mode=strict --editable
# A strict editable install links each file, so it is repeated when a folder gains or loses one.
SOURCES := $(shell find app grammar inputs kb miners ontology reports runtime web -type f ! -name '*.pyc' ! -name '*.nb?' | sort)
LINKED := $(VENV)/linked-$(firstword $(shell echo $(SOURCES) | cksum))
STUDIES := $(patsubst examples/%/study.toml,%,$(wildcard examples/*/study.toml))

.PHONY: demo test lint benchmarks clean

demo: $(LINKED)
	@for study in $(filter-out heart,$(STUDIES)) heart; do \
		$(BIN)/fourfold run examples/$$study --out site/$$study || exit; done

test: lint
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile

lint: $(VENV)/extra-test $(LINKED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/extra-benchmarks $(LINKED)
	@# pysubgroup asks for numpy 1, but runs on numpy 2.
	$(INSTALL) --no-deps pysubgroup==0.9.0
	$(BIN)/python -m benchmarks

clean:
	rm -rf $(VENV) build *.egg-info

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fourfold needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/extra-%: pyproject.toml .ci/constraints.txt | $(BIN)/python
	$(INSTALL) $(EDITABLE) '.[$*]'
	@touch $@

$(LINKED): pyproject.toml .ci/constraints.txt | $(BIN)/python
	$(INSTALL) $(EDITABLE) .
	$(BIN)/python -m compileall -q build
	$(BIN)/python -m fourfold.api.precompile
	@rm -f $(VENV)/linked-*
	@touch $@

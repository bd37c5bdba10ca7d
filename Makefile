PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo install tools cann test test-fast lint bench chaos migration openapi docs release-snapshots constraints

demo: .venv/has-paddle
	$(BIN)/opfarm demo

install: .venv/has-dev

# Redis, PostgreSQL, Chromium and the other programs that tests start.
tools:
	sh tests/install-tools.sh

# The real torch-npu and onnxruntime-cann, each in a folder of its own, and a stand-in for CANN.
cann: install
	$(BIN)/python -m tests.support.cann

# Tests start many processes. Where Python may not write bytecode, each would compile the source.
test: install tools cann
	$(BIN)/python -m compileall -q api cli dashboard models ops runner workers
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

# The tests that start no framework, no farm and no database server.
test-fast: install
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile -m "not slow" $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install tools
	$(BIN)/python -m benchmarks.speed $(ARGS)

chaos: install tools
	$(BIN)/python -m benchmarks.chaos $(ARGS)

migration: install
	$(BIN)/python -m opfarm_models.migrations "$(or $(MESSAGE),$(error give MESSAGE="Add a column"))"
	$(BIN)/ruff format models

openapi: install
	$(BIN)/python -m tests.compatibility openapi

docs: install
	$(BIN)/python -m docs.generate

# Run it once for each release, on the commit that is released, and commit the folder that it adds
# to tests/compatibility/releases. Every later version is tested against that folder.
release-snapshots: install tools
	$(BIN)/python -m tests.compatibility release

# Pins what .venv has, less the packages that depend on which build of torch it is.
# The two Ascend wheels are not in .venv, so their lines are kept.
constraints: install
	ascend=$$(grep -E '^(onnxruntime-cann|torch-npu)==' constraints.txt) \
		&& { $(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' \
		| grep -Ev '^(nvidia|cuda|triton)'; echo "$$ascend"; } > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo "opfarm needs Python 3.11 or later: try make PYTHON=python3.11"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/has-paddle: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) --editable '.[all,paddle]'
	touch $@

.venv/has-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) --editable '.[dev]'
	touch $@ .venv/has-paddle

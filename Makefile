# The first Python that Hydra supports; override it with `make PYTHON=/path/to/python`.
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null && echo $$p && break; done)
BIN = .venv/bin

.PHONY: install demo test lint

install: .venv/.installed

demo: install
	$(BIN)/eyefold demo

test: .venv/.installed-dev
	$(BIN)/python -m pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml
	@test -n "$(PYTHON)" || { echo "eyefold needs Python 3.11, 3.12 or 3.13."; exit 1; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[all]"
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
# A reference for one test. Some of its releases ask for opencv-python, which would overwrite the headless build.
	$(BIN)/python -m pip install --quiet --no-deps grad-cam
	touch $@

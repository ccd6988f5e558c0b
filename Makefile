PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BUILD_INPUTS := pyproject.toml setup.py $(wildcard hashkin/kernel/csrc/*)

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/hashkin demo

test: $(VENV)/.installed-test
	$(BIN)/pytest $(PYTEST_ARGS)

# mypy cannot follow setup.py's mapping of folders, so it checks a copy laid out as installed.
lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R hashkin build/typed/ && cp -R migrations service trainer build/typed/hashkin/
	cd build/typed && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml \
		--cache-dir ../../.mypy_cache -p hashkin

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

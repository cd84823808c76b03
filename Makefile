PYTHON ?= python3
PROCESSES ?= 2
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install quickstart test lint check docs reference

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	@touch $@

quickstart: $(INSTALLED)
	$(BIN)/transduce quickstart $(ARGS)

# Without reordering, the tests that use Ray start first. They take longest, and run one after another.
test: $(INSTALLED)
	$(BIN)/pytest --numprocesses $(PROCESSES) --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint
	$(BIN)/pytest -q -m 'not slow'

# A broken link or anchor fails the build. Without --clean, pages that have not changed might go unchecked.
docs: $(INSTALLED)
	$(BIN)/zensical build --strict --clean

reference: $(INSTALLED)
	$(BIN)/python -m scripts.reference_pages

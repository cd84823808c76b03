PYTHON ?= python3
PROCESSES ?= 2
BIN := .venv/bin
INSTALLED := .venv/installed

# uv does not read pip's settings, so a mirror or a folder of wheels is passed on.
pip_setting = $(or $($(1)),$(shell $(PYTHON) -m pip config get global.$(2) 2>/dev/null))
PIP_SOURCES = --system-certs $(addprefix --default-index ,$(call pip_setting,PIP_INDEX_URL,index-url)) \
	$(addprefix --find-links ,$(call pip_setting,PIP_FIND_LINKS,find-links))
# Or else each of the tests' many processes would compile the product again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: models install lock quickstart test lint check docs reference

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	@$(BIN)/uv pip install $(PIP_SOURCES) --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	@touch $@

# Pins every dependency for every platform, and keeps the pins that still fit. ARGS=--upgrade takes the newest.
lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command 'make lock' --output-file constraints.txt pyproject.toml $(ARGS)

# The two public models that the tests run with their real weights (550 MB).
models: $(INSTALLED)
	$(BIN)/python -c 'from workers.pretrained import hub; [hub.download(name, hub.commit_of(name, None)) for name in ("google-t5/t5-small", "google/flan-t5-small")]'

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

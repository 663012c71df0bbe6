# Each target sets up .venv first. All that is needed is Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo docs test test-slow test-services lint lint-script

demo: $(READY)
	$(BIN)/dfuzzy cluster dataset:digits -k 10 --truth dataset:digits -o demo/digits.zarr --overwrite
	$(BIN)/dfuzzy export demo/digits.zarr demo/digits.csv --overwrite
	$(BIN)/dfuzzy report demo/digits.zarr -o demo/digits.html --overwrite

test: $(READY)
	$(BIN)/pytest -n 2 -m "not photos and not services and not slow"

test-slow: $(READY)
	$(BIN)/pytest -n 2 -m "slow and not photos and not services"

# These need the programs that .ci/install-services provides, and Chromium.
test-services: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile -m services

docs: $(READY)
	$(BIN)/mkdocs build
	@echo "The manual is in site/index.html"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# The report's script and style sheet. This needs Node.js; `BIOME_FLAGS=--write` formats them.
lint-script:
	npx --yes @biomejs/biome@2.6.9 check --error-on-warnings $(BIOME_FLAGS)

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dfuzzy needs Python 3.11 or later; name one with PYTHON=")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

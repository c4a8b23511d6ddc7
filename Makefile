# Each target installs what it needs into .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := .venv-lowest
# The pin of the `dev` extra. Unless it is named first, pip fetches the newest, a CUDA build, before it meets the pin.
TORCH := torch==2.13.0
INSTALL := -m pip install --quiet --no-compile --no-warn-conflicts
PYTEST := -m pytest -n auto --maxprocesses 4 --dist loadfile
SCHEMAS := sft alpaca multiturn sharegpt messages dpo hybrid ranking kto prompt api api_pair otel atif xlam recipe

.PHONY: demo test test-all test-heavy test-lowest lint docs bench schemas

demo: $(VENV)/.has-dev
	$(BIN)/alignment-datasets build examples/recipe.yaml --out dist/example
	$(BIN)/python examples/train.py dist/example $(if $(MODEL),--model '$(MODEL)')

test: $(VENV)/.has-dev
	$(BIN)/python $(PYTEST) -m "not heavy"

test-all: test test-heavy test-lowest

# Needs Chromium on PATH, and downloads an embedding model.
test-heavy: $(VENV)/.has-heavy
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target $(VENV)/peers llamafactory==0.9.5
	$(BIN)/python $(PYTEST) -m "heavy and not lowest"

# Nothing is compiled on install, so the modules that are used must be cached, whatever the environment says.
test-lowest: export PYTHONDONTWRITEBYTECODE :=
test-lowest: $(addprefix $(LOWEST)/,.has-peers .has-trl .has-datasets-3.6.0 .has-datasets-4.0.0)
	$(LOWEST)/bin/python $(PYTEST) -m "(not heavy or extra or lowest) and not recent_trl"
	$(LOWEST)/trl/bin/python $(PYTEST) tests/training tests/frameworks/test_trl.py

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy alignment_datasets builders
	$(BIN)/lint-imports

# A broken link or anchor, or a page that the index lacks, fails it.
docs: $(VENV)/.has-docs
	rm -rf dist/manual
	$(BIN)/python -m sphinx --quiet --fail-on-warning --builder html docs dist/manual

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks.speed

schemas: $(VENV)/.has-dev
	for name in $(SCHEMAS); do $(BIN)/alignment-datasets schema $$name > schemas/$$name.schema.json || exit 1; done
	$(BIN)/python -m tests.keyword_types

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The manual needs no torch.
$(VENV)/.has-docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e '.[docs]'
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(TORCH) -e '.[trl,$*]'
	touch $@

# The lowest versions that pyproject.toml allows. Those of datasets, the Hub client and transformers are Axolotl's pins.
$(LOWEST)/.has-peers: pyproject.toml tests/lowest_versions.py tests/frameworks/requirements.txt
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) tests/lowest_versions.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python $(INSTALL) -c $(LOWEST)/constraints.txt $(TORCH) -r tests/frameworks/requirements.txt -e '.[heavy]'
	$(LOWEST)/bin/python $(INSTALL) --no-deps --target $(LOWEST)/peers axolotl==0.19.0 ms-swift==4.6.0 verl==0.9.1
	touch $@

$(LOWEST)/.has-trl: $(LOWEST)/.has-peers
	$(LOWEST)/bin/python -m tests.layered_environment $(LOWEST)/trl
	$(PYTHON) tests/lowest_versions.py trl > $(LOWEST)/trl/constraints.txt
	$(LOWEST)/trl/bin/python $(INSTALL) -c $(LOWEST)/trl/constraints.txt $(TORCH) peft==0.22.0 -e '.[trl]'
	touch $@

$(LOWEST)/.has-datasets-%: $(LOWEST)/.has-peers
	$(LOWEST)/bin/python -m tests.layered_environment $(LOWEST)/datasets-$*
	$(LOWEST)/datasets-$*/bin/python $(INSTALL) datasets==$*
	touch $@

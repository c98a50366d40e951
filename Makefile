PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PINNED := --python .venv --constraint constraints.txt
LINTERS := lint-ruff lint-mypy lint-sql lint-imports

# The tests start many interpreters, which would each compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint pins $(LINTERS)

demo: .venv/product
	$(BIN)/tuyere demo

# Each core has a worker, so numerical libraries get one thread. tests/conftest.py orders the files.
test: lint
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --durations 20 \
		--numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: $(LINTERS)

lint-ruff: .venv/tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check

lint-mypy: .venv/tools
	$(BIN)/mypy

lint-sql: .venv/tools
	$(BIN)/sqlfluff lint --processes 0 warehouse/models warehouse/tests/*.sql

lint-imports: .venv/tools
	$(BIN)/lint-imports

# Moves constraints.txt to the newest versions that pyproject.toml allows.
pins: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --quiet --upgrade --universal --python .venv \
		--extra dev --no-header --no-annotate --output-file constraints.txt

.venv/product: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install $(PINNED) --compile-bytecode --editable .
	touch $@

.venv/tools: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install $(PINNED) --editable ".[dev]"
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

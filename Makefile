# Each target builds the environment that it needs in .venv, with the versions in constraints.txt.
PYTHON ?= python3
# The address of PyTorch's CPU package index. Without it, Linux gets the CUDA build of several GB.
TORCH_INDEX ?=

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
EXPERIMENTS := agreement precision direct_sum published recovery convergence search tagging cluster runtime footprint

.PHONY: run test lint experiments figures constraints
.NOTPARALLEL:

run: .venv/with-peers
	$(BIN)/hmmlab compare

test: lint
	PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --quiet

lint: .venv/with-everything
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

experiments: .venv/with-everything
	for name in $(EXPERIMENTS); do $(BIN)/python experiments/$$name.py $(OPTIONS) || exit; done

figures:
	$(MAKE) experiments OPTIONS="--redraw $(OPTIONS)"

constraints: .venv/with-everything
	$(BIN)/python -m pip freeze --exclude-editable | sed -E 's/^torch[ =].*/torch==2.13.0/' > constraints.txt

.venv/with-peers: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) torch==2.13.0 $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX) --no-deps)
	$(INSTALL) --editable '.[peers]'
	touch $@

.venv/with-everything: .venv/with-peers
	$(INSTALL) --editable '.[peers,dynamax,dask,excel,dev]'
	touch $@

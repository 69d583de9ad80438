# `make demo` and `make test` each work on a fresh clone. PYTHON=... picks the interpreter.
BIN := .venv/bin
CANDIDATES := $(or $(PYTHON),python3 python3.11 python3.12 python)
SUITABLE := import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])

define NO_PYTHON
zoo needs Python 3.11 or 3.12, because DGL has no wheels for newer ones. Install one with any of
    uv python install 3.12
    conda create -n zoo python=3.12 && conda activate zoo
    sudo apt install python3.12-venv
then run make again, with PYTHON=/path/to/python if it is not on your PATH.
endef
export NO_PYTHON

.PHONY: demo test setup setup-benchmarks

demo: setup
	$(BIN)/zoo run demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 $(PYTEST_FLAGS)

setup: .venv/installed

setup-benchmarks: .venv-bench/installed

.venv/installed: REQUIREMENTS := -c constraints.txt -e ".[dev]"
.venv-bench/installed: REQUIREMENTS := -r benchmarks/requirements.txt -e .

%/installed: pyproject.toml constraints.txt
	@for python in $(CANDIDATES); do \
	    if $$python -c '$(SUITABLE)' 2>/dev/null && $$python -m venv $*; then exit 0; fi; \
	done; echo "$$NO_PYTHON" >&2; exit 1
	$*/bin/pip install --quiet $(REQUIREMENTS)
	@touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/.plain
	$(BIN)/tymbal demo

test: $(VENV)/.dev
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench DATA=folder BIRDNET=file.tflite [PARTS="speed functions"]
bench: $(VENV)/.dev
	$(BIN)/python benchmarks/run.py $(PARTS) $(if $(DATA),--data "$(DATA)") $(if $(BIRDNET),--birdnet "$(BIRDNET)")

# Compiling every module would take longer than the demo does, so that is left to the tests, which start Python often.
$(VENV)/.plain: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --prefer-binary --no-compile -e .
	touch $@

$(VENV)/.dev: $(VENV)/.plain
	$(BIN)/python -m compileall -qq -j0 $(VENV)/lib || true
	$(BIN)/pip install --prefer-binary -e ".[train,dev,tflite,cluster,parquet]"
	touch $@

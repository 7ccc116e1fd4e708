# Each target sets up what it needs. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test lint bench kafka kafka-stop

install: $(VENV)/.installed

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[fast]'
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[fast,$*]'
	touch $@

demo: install
	$(BIN)/detector demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(VENV)/quix: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --target $@ quixstreams

bench: $(VENV)/.installed-bench $(VENV)/quix
	$(BIN)/python -m benchmarks

kafka:
	deploy/dev-kafka start "$(CURDIR)/.kafka" 19092
	@echo "Kafka is at 127.0.0.1:19092"

kafka-stop:
	deploy/dev-kafka stop "$(CURDIR)/.kafka"

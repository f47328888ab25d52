# BasicSR 1.4.2 builds on Python 3.11 and 3.12 only.
PYTHON ?= $(firstword $(shell command -v python3.11 || command -v python3.12) python3)
TORCH ?= torch==2.14.1 torchvision==0.29.1
BIN := .venv/bin

.PHONY: demo test lint setup

demo: setup
	@$(BIN)/realweather demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

.venv/installed: pyproject.toml setup.py
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --editable '.[app,dev,lpips,onnx,plot,wandb,zoo]'
	touch $@

# Every target builds .venv on first use. docs/training.md lists the variables.

ENV := ant
VENV := .venv
BIN := $(VENV)/bin

# Python 3.12 and later get a JAX that trains about twice as fast on a CPU, so they come first.
# PYENV_VERSION lets pyenv's shims run a version that is installed but not selected.
PYTHON ?= $(shell for v in 3.12 3.13 3.14 3.11 3; do PYENV_VERSION=$$v python$$v -c \
	'import sys; assert sys.version_info >= (3, 11); print(sys.executable)' 2>/dev/null && break; done)

# cpu, cuda or tpu. A TPU is a PCI device of Google's (0x1ae0) that is no network card or disk.
ACCELERATOR ?= $(shell if nvidia-smi -L >/dev/null 2>&1; then echo cuda; else \
	for d in /sys/bus/pci/devices/*; do grep -qsx 0x1ae0 $$d/vendor && \
	grep -qsxE '0x00(27|56|5e|62|63|6f|76)' $$d/device && echo tpu && exit; done; echo cpu; fi)

comma := ,
EXTRAS = dev$(if $(filter-out cpu,$(ACCELERATOR)),$(comma)$(ACCELERATOR))

# `$(call flag,name,VARIABLE)` is --name='value' if the variable was given to make. A variable of
# the same name in the environment is not ours: many shells export ENV.
flag = $(if $(filter command file,$(origin $2)),--$1='$(subst ','\'',$(value $2))')

.PHONY: train test lint bench install
.DEFAULT_GOAL := install

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	@test -x $(BIN)/python || { python="$(PYTHON)"; test -n "$$python" || \
		{ echo "ldg_jax needs Python 3.11 or newer; name one with PYTHON=..." >&2; exit 1; }; \
		"$$python" -m venv $(VENV); }
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	@touch $@

train: install
	@$(BIN)/ldg train $(call flag,env,ENV) $(call flag,method,METHOD) $(call flag,seed,SEED) \
		$(call flag,workdir,WORKDIR) $(ARGS)

test: install
	$(BIN)/pytest --quiet --numprocesses=2 --dist=loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

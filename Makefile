# Every target builds .venv on first use. docs/training.md lists the variables.

VENV := .venv
BIN := $(VENV)/bin
PEERS := .venv-peers
SKY := .venv-skypilot

# Python 3.12 and later get a JAX that trains about twice as fast on a CPU, so they come first.
# PYENV_VERSION lets pyenv's shims run a version that is installed but not selected.
PYTHON ?= $(shell for v in 3.12 3.13 3.14 3.11 3; do PYENV_VERSION=$$v python$$v -c \
	'import sys; assert sys.version_info >= (3, 11); print(sys.executable)' 2>/dev/null && break; done)

# cpu, cuda or tpu. A TPU is a PCI device of Google's (0x1ae0) that is no network card or disk.
ACCELERATOR ?= $(shell if nvidia-smi -L >/dev/null 2>&1; then echo cuda; else \
	for d in /sys/bus/pci/devices/*; do grep -qsx 0x1ae0 $$d/vendor && \
	grep -qsxE '0x00(27|56|5e|62|63|6f|76|7c|83)' $$d/device && echo tpu && exit; done; echo cpu; fi)

comma := ,
HARDWARE = $(addprefix $(comma),$(filter-out cpu,$(ACCELERATOR)))
PIP := python -m pip install --quiet --constraint constraints.txt

# `$(call flag,name,VARIABLE)` is --name='value' if the variable was given to make. A variable of
# the same name in the environment is not ours: many shells export ENV.
flag = $(if $(filter command,$(origin $2)),--$1=$(call quoted,$2))
quoted = '$(subst ','\'',$(value $1))'

.PHONY: train sweep test test-skypilot lint bench install
.DEFAULT_GOAL := install

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	@test -x $(BIN)/python || { python="$(PYTHON)"; test -n "$$python" || \
		{ echo "ldg_jax needs Python 3.11 or newer; name one with PYTHON=..." >&2; exit 1; }; \
		"$$python" -m venv $(VENV); }
	$(BIN)/$(PIP) --editable '.[dev$(HARDWARE)]'
	@touch $@

train: install
	@exec $(BIN)/ldg train $(call flag,env,ENV) $(call flag,method,METHOD) $(call flag,seed,SEED) \
		$(call flag,workdir,WORKDIR) $(ARGS)

sweep: install
	@exec $(BIN)/ldg sweep $(call flag,workdir,WORKDIR) $(ARGS) $(if $(SWEEP),$(call quoted,SWEEP))

test: install
	$(BIN)/pytest --quiet --numprocesses=2 --dist=loadfile $(ARGS)

# Checks the cloud task files against SkyPilot's own schema. It needs no account, and calls no cloud.
test-skypilot: install $(SKY)/installed
	SKYPILOT_PYTHON=$(abspath $(SKY))/bin/python $(BIN)/pytest --quiet tests/sweeps -k schema

$(SKY)/installed: | $(VENV)/installed
	$(BIN)/python -m venv $(SKY)
	$(SKY)/bin/python -m pip install --quiet skypilot==0.14.3
	@touch $@

bench: $(PEERS)/installed
	@exec $(PEERS)/bin/ldg bench --peers=benchmarks $(ARGS)

# The peers bring PyTorch and more, so they have an environment of their own. SBX declares an older
# JAX than ours; it runs on ours, and a comparison across JAX versions would be unfair to it.
$(PEERS)/installed: $(VENV)/installed benchmarks/requirements.txt
	$(BIN)/python -m venv $(PEERS)
	$(PEERS)/bin/$(PIP) --editable '.[brax,warp$(HARDWARE)]' --requirement benchmarks/requirements.txt
	$(PEERS)/bin/$(PIP) --no-deps sbx-rl==0.28.0
	@touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Each target makes the environment that it needs. Progress goes to standard error, so that
# `echo hi | make -s chat` prints only the answer.

PYTHON ?= python3
DATA ?= ../shared/data
# Test processes. More than the cores, since the tests also wait for real timers.
WORKERS ?= 3
LARGE_IMPORTS := discord, fastembed, langchain_openai, rapport_service.server, slack_bolt.async_app
VENV := .venv
BIN := $(VENV)/bin
RUNTIME := $(VENV)/requirements.txt
TOOLS := $(VENV)/requirements-dev.txt

# Without cached bytecode, every start would compile the libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install chat serve test test-slow test-live lint bench chaos pin

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1|\2/p' Makefile | awk -F'|' '{printf "%-16s%s\n", $$1, $$2}'
	@echo 'Pass options with ARGS, as in: make chat ARGS="--user ada"'

install: $(RUNTIME) ## Only make the environment, with the command .venv/bin/rapport

chat: $(RUNTIME) ## Talk to Rapport in this terminal
	@exec $(BIN)/rapport chat $(ARGS)

serve: $(RUNTIME) ## Run everything that is configured
	@exec $(BIN)/rapport serve $(ARGS)

test: $(TOOLS) ## Run the tests
	@# Once, or in a new environment each test process would compile these libraries for itself.
	@$(if $(ARGS),,$(BIN)/python -W ignore -c \
		'import gc, os; gc.disable(); import $(LARGE_IMPORTS); os._exit(0)')
	$(BIN)/pytest -n $(WORKERS) $(ARGS)

test-slow: $(TOOLS) ## Run the tests that are too slow for `make test`
	$(BIN)/pytest -n $(WORKERS) -m slow $(ARGS)

test-live: $(TOOLS) ## Run the tests that need a real model: the environment's, or the try-out
	$(BIN)/pytest -m live --timeout 7200 $(ARGS)

lint: $(TOOLS) ## Check style, types and imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(TOOLS) ## Run the benchmarks on the folder DATA
	$(BIN)/python -m benchmarks --data "$(DATA)" $(ARGS)

chaos: $(TOOLS) ## Kill workers and the database under load, and count the replies
	$(BIN)/python -m benchmarks.chaos $(ARGS)

PIN := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--no-annotate --custom-compile-command "make pin"

pin: $(TOOLS) ## Pin what pyproject.toml asks for (ARGS=--upgrade for the newest versions)
	$(PIN) $(ARGS) --extra anthropic --extra google-genai --output-file requirements.txt
	$(PIN) $(ARGS) --extra dev --constraints requirements.txt --output-file requirements-dev.txt

# Compiling everything takes longer than installing it, so the tests compile what they import.
$(RUNTIME): UV_OPTIONS := --compile-bytecode

# The environment keeps a copy of each list that it has installed, followed by pyproject.toml. One
# make installs at a time, under a lock on descriptor 9, and an install that was interrupted starts
# over. uv does not read pip's configuration, so it is told pip's index, and pip takes over where
# that is not enough, as with a proxy or a folder of wheels.
$(RUNTIME) $(TOOLS): $(VENV)/%: % pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Rapport needs Python 3.11 or newer: name one, as in make PYTHON=python3.12" >&2; exit 1; }
	@set -e; exec >&2 </dev/null 9<Makefile; \
	$(PYTHON) -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'; \
	if ! cat $^ | cmp -s - $@; then \
		echo "Installing $< in $(VENV)..."; \
		if [ -e $(VENV)/unfinished ]; then rm -rf $(BIN) $(VENV)/lib $(RUNTIME) $(TOOLS); fi; \
		mkdir -p $(VENV); touch $(VENV)/unfinished; \
		[ -x $(BIN)/python ] && [ -x $(BIN)/pip ] || $(PYTHON) -m venv $(VENV); \
		pip="$(BIN)/python -m pip --disable-pip-version-check"; \
		index=$${PIP_INDEX_URL:-$$($$pip config list | sed -n "s/^[a-z]*\.index-url='\(.*\)'/\1/p" | tail -n 1)}; \
		[ -z "$$index" ] || export UV_DEFAULT_INDEX="$${UV_DEFAULT_INDEX:-$$index}"; \
		$$pip install --quiet "$$(grep '^uv==' requirements-dev.txt)" && \
		$(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python $(UV_OPTIONS) -r $< -e . || { \
			echo "Installing with pip instead, which takes a minute or two..."; \
			$$pip install --quiet -r $< -e .; }; \
		rm $(VENV)/unfinished; \
	fi; \
	cat $^ >$@

# Everything is installed into .venv and .tools, which git ignores.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
OFFLINE := $(BIN)/python tests/support/offline.py
WORKERS := -n 2 --dist worksteal
DATA := SKILLJUDGE_DATA="$(CURDIR)/.tools/data"
NPM_TOOLS := .tools/node_modules/.installed

REF ?= main
REFERENCE := .tools/guard/reference

.PHONY: demo test quick guard lint corpus examples tools constraints docs oldest

demo: .venv/.product  ## Grade the example transcripts with the local judge
	$(BIN)/skilljudge grade transcripts --judge local || [ $$? = 1 ]  # 1: one example fails, on purpose

test: tools  ## Run the tests; all but those that install packages see only loopback
	$(BIN)/pytest -q $(WORKERS) -m registry
	$(OFFLINE) $(BIN)/pytest -q $(WORKERS) -m "not registry and not engine"
	$(OFFLINE) $(BIN)/pytest -q -m engine

quick: .venv/.development  ## Run the tests that need no agent CLI, compiler, model, browser, Ray or registry
	$(OFFLINE) $(BIN)/pytest -q $(WORKERS) --quick

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

corpus: tools  ## Check against other people's data in ../shared/corpus
	$(BIN)/pytest -q $(WORKERS) -m registry tests/corpus
	$(OFFLINE) $(BIN)/pytest -q $(WORKERS) -m "not registry" tests/corpus

guard: .venv/.development  ## Compare what the commands give with what they gave at REF
	rm -rf .tools/guard
	mkdir -p $(REFERENCE)
	git archive --output $(REFERENCE).tar $(REF)
	tar -x -f $(REFERENCE).tar -C $(REFERENCE)
	$(BIN)/uv venv --quiet --python $(BIN)/python $(REFERENCE)/.venv
	$(BIN)/uv pip install --quiet --python $(REFERENCE)/.venv --constraint $(REFERENCE)/constraints.txt \
		--editable "$(REFERENCE)[mcp,skillware]"
	$(REFERENCE)/.venv/bin/python tests/release/guard.py record .tools/guard/record --examples $(REFERENCE) $(PARTS)
	$(BIN)/python tests/release/guard.py compare .tools/guard/record $(PARTS)

examples: tools  ## Record the example transcripts and baselines again
	$(OFFLINE) $(BIN)/python -m examples.record_suite

tools: .venv/.development $(NPM_TOOLS)
	$(DATA) $(BIN)/python -m skilljudge.judge.local

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "skilljudge needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable .
	touch $@

.venv/.development: .venv/.product
	$(INSTALL) --compile-bytecode --editable ".[acp,daytona,documents,mcp,modal,ray,serve,skillware]" --group dev
	touch $@

# Two of the agent CLIs are stubs until their own install script has run. No other package's script is needed.
$(NPM_TOOLS): tests/support/package.json
	mkdir -p .tools
	cp $< .tools/package.json
	@if command -v npm >/dev/null; then set -ex; cd .tools; \
		npm install --no-audit --no-fund --no-package-lock --ignore-scripts; \
		(cd node_modules/@anthropic-ai/claude-code && node install.cjs); \
		(cd node_modules/opencode-ai && node postinstall.mjs); \
		touch node_modules/.installed; \
	else echo "npm is not installed, so the tests of the agent CLIs and of TypeScript will be skipped."; fi

constraints: $(BIN)/uv  ## Pin the versions that pyproject.toml now needs
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --all-extras --group dev \
		pyproject.toml --output-file constraints.txt

docs: .venv/.product  ## Write the command reference and the scenarios' schema again
	$(BIN)/python docs/write_commands.py
	$(BIN)/python docs/write_schema.py

oldest: tools  ## Run the tests on the oldest versions that pyproject.toml allows
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/oldest
	$(BIN)/uv pip install --quiet --python .tools/oldest --compile-bytecode --resolution lowest-direct --editable ".[acp,daytona,documents,mcp,modal,ray,serve,skillware]"
	$(BIN)/uv pip install --quiet --python .tools/oldest --compile-bytecode --group dev
	.tools/oldest/bin/pytest -q $(WORKERS) -m registry
	$(OFFLINE) .tools/oldest/bin/pytest -q $(WORKERS) -m "not registry and not engine"

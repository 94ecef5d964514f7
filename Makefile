# Every target sets itself up: it needs only Rust, a C compiler, make, Python and Node.

PYTHON ?= python3
CARGO_TARGET_DIR ?= $(CURDIR)/target
export CARGO_TARGET_DIR

DEBUG := $(CARGO_TARGET_DIR)/debug
SO := $(if $(filter Darwin,$(shell uname)),dylib,so)
VENV := build/venv
NODE_BIN := tests/node_modules/.bin
PYTHON_TOOLS := $(VENV)/.installed
NODE_TOOLS := tests/node_modules/.installed
PYTEST := $(VENV)/bin/pytest --numprocesses auto
QUICK_TESTS := tests/scenarios tests/facade/test_surface.py -k "surface or filesystem or typescript_sdk_2026"

.PHONY: build native rmcp rust-tests tools demo check test test-rust test-node test-python lint format generated

build: native $(NODE_TOOLS)
	node bindings/node/bundle.mjs

native:
	cargo build --workspace --locked
	install $(DEBUG)/libindusagi_mcp_python.$(SO) bindings/python/indusagi_mcp/_native.abi3.so
	install $(DEBUG)/libindusagi_mcp_node.$(SO) bindings/node/indusagi_mcp.node
	ln -sf libindusagi_mcp.$(SO) $(DEBUG)/libindusagi_mcp.so.0

# The clients on the official Rust SDK, which are peers for the tests.
rmcp:
	cargo build --manifest-path tests/peers/rmcp/Cargo.toml --locked

demo: build
	mkdir -p build
	$(CC) -Iinclude examples/demo.c -o build/demo -L$(DEBUG) -Wl,-rpath,$(DEBUG) -lindusagi_mcp
	PYTHONPATH=bindings/python $(PYTHON) examples/demo.py
	node examples/demo.mjs
	build/demo

tools: $(PYTHON_TOOLS) $(NODE_TOOLS)

# What to run before each commit: all of Rust's tests, and each language once against real servers.
check: lint test-rust build
	$(PYTEST) $(QUICK_TESTS)

test: test-rust test-node test-python

rust-tests:
	cargo test --workspace --locked --no-run

test-rust:
	cargo test --workspace --locked

test-node: build
	node --test tests/node/*.test.mjs

test-python: build rmcp tools
	$(PYTEST)

lint: tools
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- --deny warnings
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	$(NODE_BIN)/biome ci --error-on-warnings
	$(NODE_BIN)/tsc --project bindings/node --noEmit

format: tools
	cargo fmt --all
	$(VENV)/bin/ruff check --fix-only --quiet
	$(VENV)/bin/ruff format
	$(NODE_BIN)/biome check --write

# The C header and the table of operations, which tests hold to the source.
generated:
	UPDATE=1 cargo test --workspace --locked --test generated

# Stamps hold a copy of the list that was installed, so a checkout's new file times cost nothing.
$(PYTHON_TOOLS): tests/requirements.txt
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	cmp -s $< $@ || $(VENV)/bin/pip install --quiet --requirement $<
	cp $< $@

$(NODE_TOOLS): tests/package.json
	cmp -s $< $@ || npm install --prefix tests --no-package-lock --no-audit --no-fund
	cp $< $@

FUZZ_SECONDS ?= 45
# release or debug
FUZZ_PROFILE ?= release
FUZZ_TARGETS := $(basename $(notdir $(wildcard fuzz/targets/*.rs)))
CARGO_FUZZ := build/fuzz-tools/bin/cargo-fuzz

.PHONY: fuzz fuzz-build

$(CARGO_FUZZ):
	cargo install cargo-fuzz --locked --debug --root build/fuzz-tools

# No sanitizer, which would need a nightly compiler: the parsers are safe Rust.
fuzz-build: $(CARGO_FUZZ)
	cp Cargo.lock fuzz/
	$(CARGO_FUZZ) build --sanitizer none $(if $(filter debug,$(FUZZ_PROFILE)),--dev)

fuzz: fuzz-build
	for target in $(FUZZ_TARGETS); do \
		echo "fuzzing $$target" && mkdir -p fuzz/corpus/$$target fuzz/artifacts && \
		$(CARGO_TARGET_DIR)/*/$(FUZZ_PROFILE)/$$target fuzz/corpus/$$target -artifact_prefix=fuzz/artifacts/$$target- \
			-dict=fuzz/tokens.dict -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_final_stats=1 || exit; \
	done

.PHONY: soak soak-gateway soak-build

# The C library and the command under test are the ones that users get, unless PROFILE=dev.
SOAK = FULL_SOAK=1 TESTED_BUILD=$(notdir $(BUILT)) $(VENV)/bin/pytest --quiet --capture=no

soak-build: native command libraries $(PYTHON_TOOLS)
	ln -sf libindusagi_mcp.$(SO) $(BUILT)/libindusagi_mcp.so.0

soak: soak-build
	$(SOAK) tests/soak

soak-gateway: soak-build
	$(SOAK) tests/soak/test_shared_gateway.py

include packaging/dist.mk packaging/cross.mk bench/bench.mk

# Every target sets itself up: it needs only Rust, a C compiler, make, Python and Node.

PYTHON ?= python3
CARGO_TARGET_DIR ?= $(CURDIR)/target
export CARGO_TARGET_DIR

DEBUG := $(CARGO_TARGET_DIR)/debug
VENV := build/venv
NODE_BIN := tests/node_modules/.bin

.PHONY: build native

native:
	cargo build --workspace --locked
	install -D $(DEBUG)/libindusagi_mcp_python.so bindings/python/indusagi_mcp/_native.abi3.so
	install -D $(DEBUG)/libindusagi_mcp_node.so bindings/node/indusagi_mcp.node

build: native

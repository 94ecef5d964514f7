# Building and testing for the other systems, from x86-64 Debian or Ubuntu. The Makefile includes this.
# The tools install themselves: Rust's targets by rustup, Zig from PyPI, Wine, MinGW, qemu and musl by apt,
# and Windows Python and Node by micromamba.

CROSS_FOR := packaging/cross/for
CROSS_WINDOWS := x86_64-pc-windows-gnu
CROSS_MACOS := aarch64-apple-darwin x86_64-apple-darwin
CROSS_LINUX := aarch64-unknown-linux-gnu x86_64-unknown-linux-musl
CROSS_CLIPPY := cargo clippy --locked --quiet

.PHONY: cross cross-check cross-windows cross-linux cross-macos

cross: cross-check cross-windows cross-linux cross-macos

# For CI. Windows has a `sys` of its own, so all that uses it is checked too.
cross-check:
	$(CROSS_FOR) --check $(CROSS_WINDOWS) $(CROSS_CLIPPY) --workspace -- --deny warnings
	for target in $(CROSS_MACOS) $(CROSS_LINUX) aarch64-unknown-linux-musl; do \
	  $(CROSS_FOR) --check $$target $(CROSS_CLIPPY) --package indusagi-mcp-sys-alone -- --deny warnings || exit; \
	done

# One test is left to a real Windows. Wine's cmd.exe expands a variable's value again, which Windows' does
# not, so under Wine no escape gets a % through a batch file.
cross-windows: tools
	$(CROSS_FOR) $(CROSS_WINDOWS) cargo build --locked --workspace
	packaging/cross/wine cmd /c ver
	CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=$(CURDIR)/packaging/cross/wine \
	  $(CROSS_FOR) $(CROSS_WINDOWS) cargo test --locked --workspace --tests -- --skip percent_signs_stay_text
	$(MAKE) dist-python dist-node PLATFORM=$(CROSS_WINDOWS) PROFILE=dev
	$(VENV)/bin/pytest tests/cross -k windows

cross-linux: tools
	bash -c 'source packaging/cross/tools.sh && debian qemu-aarch64:qemu-user \
	  /usr/aarch64-linux-gnu/lib/libc.so.6:libc6-arm64-cross /lib/ld-musl-x86_64.so.1:musl'
	for target in $(CROSS_LINUX); do \
	  $(CROSS_FOR) $$target cargo build --locked --package indusagi-mcp-cli --package indusagi-mcp-c || exit; \
	done
	$(VENV)/bin/pytest tests/cross -k "aarch64 or musl"

# Nothing here can run what this links.
cross-macos:
	for target in $(CROSS_MACOS); do \
	  $(CROSS_FOR) --check $$target $(CROSS_CLIPPY) --workspace -- --deny warnings && \
	  $(CROSS_FOR) $$target cargo build --locked --workspace || exit; \
	done

# Building and testing for the other systems, from x86-64 Debian or Ubuntu. The Makefile includes this.
# The tools install themselves: Rust's targets by rustup, Zig from PyPI, Wine, MinGW, qemu and musl by apt,
# and the other systems' Python and Node by micromamba.

CROSS_FOR := packaging/cross/for
CROSS_WINDOWS := x86_64-pc-windows-gnu
CROSS_MACOS := aarch64-apple-darwin x86_64-apple-darwin
CROSS_LINUX := aarch64-unknown-linux-gnu x86_64-unknown-linux-musl
# The tests run the files that a release has, so this shares its builds with `make dist`.
CROSS_PYTEST := PROFILE=$(PROFILE) $(VENV)/bin/pytest tests/cross

# clippy_for TARGETS, PACKAGES. Its flags are not a build's, so in one folder each would undo the other's work.
clippy_for = for target in $(1); do CARGO_TARGET_DIR=$(CARGO_TARGET_DIR)/cross-check \
  $(CROSS_FOR) --check $$target cargo clippy --locked --quiet $(2) -- --deny warnings || exit; done

# All the code is checked for these two: Windows has other types of path and handle, and `char` is unsigned on
# aarch64 Linux. For the rest only `sys` can differ, and each whole check takes two minutes.
CHECKED_WHOLE := $(CROSS_WINDOWS) aarch64-unknown-linux-musl
CHECKED_SYS := $(filter-out $(CHECKED_WHOLE) $(HOST),$(ALL_PLATFORMS))

.PHONY: cross cross-check cross-windows cross-linux cross-macos

cross: cross-check cross-windows cross-linux cross-macos

# For CI.
cross-check:
	$(call clippy_for,$(CHECKED_WHOLE),--workspace)
	$(call clippy_for,$(CHECKED_SYS),--package indusagi-mcp-sys-alone)

# One test is left to a real Windows. Wine's cmd.exe expands a variable's value again, which Windows' does
# not, so under Wine no escape gets a % through a batch file.
cross-windows: tools
	packaging/cross/wine cmd /c ver
	CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=$(CURDIR)/packaging/cross/wine \
	  $(CROSS_FOR) $(CROSS_WINDOWS) cargo test --locked --workspace --tests -- --skip percent_signs_stay_text
	$(call dist_for,$(CROSS_WINDOWS))
	$(CROSS_PYTEST) -k windows

cross-linux: tools
	bash -c 'source packaging/cross/tools.sh && debian qemu-aarch64:qemu-user \
	  /usr/aarch64-linux-gnu/lib/libc.so.6:libc6-arm64-cross /lib/ld-musl-x86_64.so.1:musl && \
	  conda aarch64-python --platform linux-aarch64 python=3.10'
	$(call dist_for,$(CROSS_LINUX))
	$(CROSS_PYTEST) -k "aarch64 or musl"

# Nothing here can run what this links.
cross-macos: tools
	$(call clippy_for,$(CROSS_MACOS),--workspace)
	$(call dist_for,$(CROSS_MACOS))
	$(VENV)/bin/pytest tests/dist/test_platforms.py -k for_macos

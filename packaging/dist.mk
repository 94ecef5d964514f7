# Installing and packaging. The Makefile includes this.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
# The cargo profile. `dev` shares its work with `make build`.
PROFILE ?= release
OBJCOPY ?= objcopy
# What to build for: a target in packaging/platforms, or `host` for this machine with its own compiler.
PLATFORM = host

HOST := $(shell rustc --print host-tuple)
ALL_PLATFORMS := $(shell awk '/^[a-z]/ { print $$1 }' packaging/platforms)
# The cross compilers run on x86-64 Linux. Debian's packages have the one for Windows.
ifeq ($(HOST),x86_64-unknown-linux-gnu)
LINKABLE = $(filter-out $(if $(shell command -v x86_64-w64-mingw32-gcc || command -v apt-get),,%-windows-gnu),$(ALL_PLATFORMS))
else
LINKABLE = host
endif

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
CROSS := $(filter-out host,$(PLATFORM))
TRIPLE := $(or $(CROSS),$(HOST))
ARCH := $(firstword $(subst -, ,$(TRIPLE)))
SYSTEM := $(if $(findstring darwin,$(TRIPLE)),macos,$(if $(findstring windows,$(TRIPLE)),windows,linux$(findstring -musl,$(TRIPLE))))
column = $(shell awk '$$1 == "$(CROSS)" { print $$$(1) }' packaging/platforms)
FOR := $(if $(CROSS),packaging/cross/for $(CROSS))
BUILT := $(CARGO_TARGET_DIR)/$(if $(CROSS),$(CROSS)/)$(patsubst dev,debug,$(PROFILE))
CARGO_FLAGS := --locked --profile $(PROFILE)
ADDON := $(BUILT)/$(if $(filter windows,$(SYSTEM)),indusagi_mcp_node.dll,libindusagi_mcp_node.$(if $(filter macos,$(SYSTEM)),dylib,so))
# Making the static library takes GNU's binutils, which know only their own machine's code.
STATIC := $(and $(filter linux%,$(SYSTEM)),$(filter $(ARCH)-%,$(HOST)))
C_ARCHIVE := indusagi-mcp-c-$(VERSION)-$(SYSTEM)-$(ARCH)
STAGE := build/stage
# Generated. Each package takes it along with the other LICENSE-* files.
NOTICES := LICENSE-THIRD-PARTY

.PHONY: command libraries install dist dist-c dist-node dist-python test-dist
# Cargo is parallel already, and two of these builds write the same file.
.NOTPARALLEL:

# Panic messages would name the builder's folders. A `dev` build keeps the flags of `make build`.
ifneq ($(PROFILE),dev)
command libraries dist-node dist-python test-dist bench-install: export CARGO_BUILD_RUSTFLAGS = $(shell packaging/hide-paths.sh)
endif

command:
	$(FOR) cargo build $(CARGO_FLAGS) --package indusagi-mcp-cli

libraries:
	$(FOR) cargo rustc $(CARGO_FLAGS) --package indusagi-mcp-c --lib --crate-type cdylib$(if $(STATIC), --crate-type staticlib)

$(NOTICES): Cargo.lock packaging/notices.sh packaging/platforms
	mkdir -p build
	packaging/notices.sh $(sort $(HOST) $(ALL_PLATFORMS)) > build/$@
	mv build/$@ $@

install dist-node dist-python: $(NOTICES)

install: command libraries
	$(foreach name,VERSION DESTDIR PREFIX BINDIR LIBDIR INCLUDEDIR STATIC LD AR OBJCOPY,$(name)="$($(name))") \
	  packaging/install.sh $(TRIPLE) $(BUILT)

dist_for = for platform in $(1); do $(MAKE) dist-c dist-node dist-python PLATFORM=$$platform || exit; done

dist:
	rm -rf dist
	$(call dist_for,$(patsubst all,$(LINKABLE),$(or $(PLATFORMS),all)))

dist-c:
	rm -rf $(STAGE)/$(C_ARCHIVE)
	$(MAKE) install DESTDIR=$(STAGE) PREFIX=/$(C_ARCHIVE) \
	  BINDIR=/$(C_ARCHIVE)/bin LIBDIR=/$(C_ARCHIVE)/lib INCLUDEDIR=/$(C_ARCHIVE)/include
	mkdir -p dist
	tar -czf dist/$(C_ARCHIVE).tar.gz -C $(STAGE) \
	  $(if $(findstring GNU,$(shell tar --version)),--owner=0 --group=0 --sort=name,--uid 0 --gid 0 --numeric-owner) $(C_ARCHIVE)

dist-node: $(NODE_TOOLS)
	$(FOR) cargo build $(CARGO_FLAGS) --package indusagi-mcp-node
	node packaging/npm.mjs $(or $(call column,2),host) $(ADDON)

# Zig links to musl as libc.so, and a musllinux wheel must use Alpine's name for it.
name_musl = rm -rf $(STAGE)/wheel && $(VENV)/bin/wheel unpack --dest $(STAGE)/wheel dist/*-$(call column,3).whl && \
  $(VENV)/bin/patchelf --replace-needed libc.so libc.musl-$(ARCH).so.1 $(STAGE)/wheel/*/indusagi_mcp/*.so && \
  $(VENV)/bin/wheel pack --dest-dir dist $(STAGE)/wheel/*

# maturin refuses a Linux wheel that needs more than its tag allows.
dist-python: $(PYTHON_TOOLS)
	$(if $(CROSS),CARGO=$(CURDIR)/packaging/cross/cargo) \
	  $(FOR) $(VENV)/bin/maturin build $(CARGO_FLAGS) --out dist $(if $(CROSS),--target $(CROSS)) \
	  $(if $(findstring linux,$(CROSS)),--auditwheel check --compatibility $(patsubst %_$(ARCH),%,$(call column,3)))
	$(if $(filter linux-musl,$(SYSTEM)),$(name_musl))
	$(VENV)/bin/maturin sdist --out dist

test-dist: $(PYTHON_TOOLS)
	$(MAKE) dist PLATFORMS="$(or $(PLATFORMS),host)"
	PROFILE=$(PROFILE) $(PYTEST) tests/dist --timeout 1500

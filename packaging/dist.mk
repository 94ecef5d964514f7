# Installing and packaging. The Makefile includes this.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
# The cargo profile. `dev` shares its work with `make build`.
PROFILE ?= release
OBJCOPY ?= objcopy

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
# bindings/c/build.rs gives the library this name.
SONAME := libindusagi_mcp.so.0
BUILT := $(CARGO_TARGET_DIR)/$(patsubst dev,debug,$(PROFILE))
CARGO_FLAGS := --locked --profile $(PROFILE)
C_ARCHIVE := indusagi-mcp-c-$(VERSION)-linux-$(shell uname -m)
STAGE := build/stage
# Generated. Each package takes it along with the other LICENSE-* files.
NOTICES := LICENSE-THIRD-PARTY

.PHONY: command libraries install dist dist-c dist-node dist-python test-dist
# Cargo is parallel already, and two of these builds write the same file.
.NOTPARALLEL:

command:
	cargo build $(CARGO_FLAGS) --package indusagi-mcp-cli

# Cargo's archive exposes every symbol of Rust's runtime and of our dependencies, which would clash with
# another Rust library's. So it is linked into one object, in which only imcp_* stays global.
# No --gc-sections: with it, ld makes weak references to newer libc functions strong.
libraries:
	cargo rustc $(CARGO_FLAGS) --package indusagi-mcp-c --lib --crate-type cdylib,staticlib
	$(LD) --relocatable --force-group-allocation --strip-debug \
	  $$(sed -n 's/^imcp_/--require-defined=&/p' packaging/abi.txt) \
	  $(BUILT)/libindusagi_mcp.a -o $(BUILT)/indusagi_mcp.o
	$(OBJCOPY) --wildcard --keep-global-symbol='imcp_*' --remove-section='.llvm*' $(BUILT)/indusagi_mcp.o
	mkdir -p $(BUILT)/static
	rm -f $(BUILT)/static/libindusagi_mcp.a
	$(AR) rcsD $(BUILT)/static/libindusagi_mcp.a $(BUILT)/indusagi_mcp.o

$(NOTICES): Cargo.lock packaging/notices.sh
	mkdir -p build
	packaging/notices.sh > build/$@
	mv build/$@ $@

install dist-node dist-python: $(NOTICES)

# The pkg-config and CMake files name only relative paths, so an installed tree can be moved.
configure = sed -e 's|@VERSION@|$(VERSION)|' -e 's|@SONAME@|$(SONAME)|' \
  -e "s|@INCLUDE_FROM_LIB@|$$(realpath -ms --relative-to="$(LIBDIR)" "$(INCLUDEDIR)")|" packaging/$(1).in \
  | install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/$(2)/$(1)"

install: command libraries
	install -D $(BUILT)/indusagi-mcp "$(DESTDIR)$(BINDIR)/indusagi-mcp"
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" include/*.h include/*.hpp
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)/indusagi_mcp" include/indusagi_mcp/*
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILT)/static/libindusagi_mcp.a
	install $(BUILT)/libindusagi_mcp.so "$(DESTDIR)$(LIBDIR)/libindusagi_mcp.so.$(VERSION)"
	ln -sf libindusagi_mcp.so.$(VERSION) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libindusagi_mcp.so"
	$(call configure,indusagi-mcp.pc,pkgconfig)
	$(call configure,indusagi-mcp-config.cmake,cmake/indusagi-mcp)
	$(call configure,indusagi-mcp-config-version.cmake,cmake/indusagi-mcp)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/licenses/indusagi-mcp" LICENSE-*

dist: dist-c dist-node dist-python

dist-c:
	rm -rf $(STAGE)/$(C_ARCHIVE) dist/indusagi-mcp-c-*
	$(MAKE) install DESTDIR=$(STAGE) PREFIX=/$(C_ARCHIVE) \
	  BINDIR=/$(C_ARCHIVE)/bin LIBDIR=/$(C_ARCHIVE)/lib INCLUDEDIR=/$(C_ARCHIVE)/include
	mkdir -p dist
	tar -czf dist/$(C_ARCHIVE).tar.gz --owner=0 --group=0 --sort=name -C $(STAGE) $(C_ARCHIVE)

# Unlike the checkout's package.json, the tarball's builds nothing and names the platform of its addon.
dist-node: $(NODE_TOOLS)
	cargo build $(CARGO_FLAGS) --package indusagi-mcp-node
	rm -rf $(STAGE)/node dist/indusagi-mcp-*.tgz
	install -D -m 644 -t $(STAGE)/node package.json README.md LICENSE-*
	install -D $(BUILT)/libindusagi_mcp_node.so $(STAGE)/node/bindings/node/indusagi_mcp.node
	node bindings/node/bundle.mjs $(STAGE)/node/bindings/node/dist
	mkdir -p dist
	cd $(STAGE)/node && npm pkg delete scripts devDependencies \
	  && npm pkg set "os[]=linux" "libc[]=glibc" "cpu[]=$$(node -p process.arch)" \
	  && npm pack --silent --pack-destination "$(CURDIR)/dist"

dist-python: $(PYTHON_TOOLS)
	rm -f dist/indusagi_mcp-*
	$(VENV)/bin/maturin build $(CARGO_FLAGS) --out dist
	$(VENV)/bin/maturin sdist --out dist

test-dist: dist
	PROFILE=$(PROFILE) $(PYTEST) tests/dist --timeout 1500

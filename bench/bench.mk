# `make bench`: installs release builds and the peers under build/bench, and runs bench/run.py on them.

BENCH := build/bench

.PHONY: bench bench-install

bench: bench-install
	$(PYTHON) bench/run.py

bench-install: dist-node dist-python $(BENCH)/venv/.installed $(BENCH)/original/.installed $(BENCH)/frameworks/.installed
	$(MAKE) install PREFIX=$(CURDIR)/$(BENCH)/prefix
	$(BENCH)/venv/bin/pip install --quiet --force-reinstall --no-index --find-links dist --only-binary :all: indusagi-mcp
	$(BENCH)/frameworks/bin/pip install --quiet --force-reinstall --no-index --find-links dist --only-binary :all: indusagi-mcp
	rm -rf $(BENCH)/node
	mkdir $(BENCH)/node && cp bench/clients/*.mjs bench/servers/echo.mjs $(BENCH)/node
	echo '{}' > $(BENCH)/node/package.json
	npm install --prefix $(BENCH)/node --silent --no-audit --no-fund ./dist/indusagi-mcp-$(VERSION).tgz
	ln -sfn ../../tests/node_modules $(BENCH)/node_modules
	cargo build --release --locked --manifest-path tests/peers/rmcp/Cargo.toml --bin rmcp-bench
	install $(CARGO_TARGET_DIR)/release/rmcp-bench $(BENCH)
	$(CC) -O2 -pthread bench/yardstick.c -o $(BENCH)/yardstick
	$(CC) -O2 bench/clients/bare.c -o $(BENCH)/bare
	for name in client crowd; do \
	  $(CC) -O2 bench/clients/$$name.c -o $(BENCH)/$$name -I$(BENCH)/prefix/include \
	    -L$(BENCH)/prefix/lib -Wl,-rpath,$(CURDIR)/$(BENCH)/prefix/lib -lindusagi_mcp || exit; \
	done

$(BENCH)/venv/.installed: tests/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet "$$(grep '^mcp==' $<)" 'fastmcp==4.2.11'
	touch $@

# Pydantic AI's own adapter wants an older FastMCP than the other benchmarks do.
$(BENCH)/frameworks/.installed: tests/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $$(grep -E '^(mcp|langchain|openai-agents|pydantic-ai-slim)==' $<) 'pydantic-ai-slim[mcp]'
	touch $@

# The original imports only with the 1.x SDK.
$(BENCH)/original/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet 'indusagi[mcp]==0.1.5' 'mcp==1.30.0'
	touch $@

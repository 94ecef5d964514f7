# Tests the source on each real system, makes a release's files on Linux, and uses those files on each system.
name: build

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

defaults:
  run:
    shell: bash

jobs:
  source:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Every check
        if: matrix.system == 'ubuntu-24.04'
        run: |
          sudo apt-get update
          sudo apt-get install -y cmake nginx-light pkg-config valgrind
          .ci/run
      - name: The README's commands
        if: matrix.system != 'ubuntu-24.04' && runner.os != 'Windows'
        run: make demo test
      - name: Rust's tests, and the manual's steps for Windows
        if: runner.os == 'Windows'
        env:
          MATURIN_PEP517_ARGS: --profile dev
          INDUSAGI_MCP_PROFILE: dev
        run: |
          (cd tests && npm install --no-package-lock)
          cargo test --workspace --locked
          cargo build --locked --package indusagi-mcp-c
          pip install .
          npm install --no-package-lock
          python examples/demo.py
          node examples/demo.mjs
          indusagi-mcp --mcp examples/mcp.json status

  files:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make test-dist PLATFORMS=all
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          if-no-files-found: error

  use:
    needs: files
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      # On Windows, npm 10 takes `--prefix tests` to mean installing this checkout there.
      - run: npm install --no-package-lock
        working-directory: tests
      - run: python tests/dist/anywhere.py dist
      - name: The same on musl, and on glibc 2.28
        if: runner.os == 'Linux'
        run: |
          inside() { docker run --rm --volume "$PWD:/source:ro" --workdir /source "$1" sh -ec "$2"; }
          inside node:20-alpine 'apk add python3; python3 tests/dist/anywhere.py dist'
          inside almalinux:8 'dnf -y module enable nodejs:20; dnf -y install nodejs npm python3.11 python3.11-pip
            python3.11 tests/dist/anywhere.py dist'

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [source, use]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Draft a release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        # The single tarball has the same name as the registry's main package.
        run: |
          rm dist/*.tgz
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*.whl dist/*.tar.gz dist/npm/*

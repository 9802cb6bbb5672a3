# The README's commands, on each system.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    name: ${{ matrix.system }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.14"]
    env:
      OMP_NUM_THREADS: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}

      - name: Demo on Linux
        if: runner.os == 'Linux'
        run: make demo
      - name: Demo on macOS
        if: runner.os == 'macOS'
        run: python3 -m venv .venv && .venv/bin/pip install --prefer-binary . && .venv/bin/tymbal demo
      - name: Demo on Windows
        if: runner.os == 'Windows'
        shell: cmd
        env:
          PY_PYTHON: ${{ matrix.python }}
        run: py -m venv .venv && .venv\Scripts\pip install --prefer-binary . && .venv\Scripts\tymbal demo

      - name: Tests
        if: runner.os != 'Windows'
        run: make test
      - name: Tests on Windows, which has no make
        if: runner.os == 'Windows'
        shell: cmd
        run: >-
          .venv\Scripts\pip install --prefer-binary -e ".[train,dev,cluster,parquet]"
          && .venv\Scripts\pytest --numprocesses=auto --dist=loadfile
      - name: Linters
        if: runner.os == 'Linux' && matrix.python == '3.11'
        run: make lint

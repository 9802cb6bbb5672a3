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
        python: ["3.11"]
        include:
          - { system: ubuntu-latest, python: "3.14" }
    env:
      OMP_NUM_THREADS: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}

      - name: Demo and tests
        if: runner.os != 'Windows'
        run: |
          make demo
          make test
      - name: Linters
        if: runner.os == 'Linux' && matrix.python == '3.11'
        run: make lint

      # Windows has no make. cmd.exe goes on after a line that fails, hence the &&.
      - name: Demo on Windows
        if: runner.os == 'Windows'
        shell: cmd
        run: pip install ".[train]" && tymbal demo
      - name: Tests on Windows
        if: runner.os == 'Windows'
        shell: cmd
        run: pip install -e ".[train,dev,cluster,parquet]" && pytest --numprocesses=auto --dist=loadfile

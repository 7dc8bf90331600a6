# This workflow has not been run yet, and pemlife has been tested on Linux only.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11" }
          - { os: ubuntu-latest, python: "3.13" }
          - { os: macos-latest, python: "3.12" }
          - { os: windows-latest, python: "3.12" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      # PyPI's torch for Linux is a CUDA build of several GB; keep one copy of it on the runner's disk.
      PIP_NO_CACHE_DIR: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os != 'Windows'
        run: make test
      # Windows has no make, so it installs as the README says.
      - if: runner.os == 'Windows'
        run: python -m pip install --constraint requirements.lock --editable ".[test]"
      - if: runner.os == 'Windows'
        run: python -m pytest

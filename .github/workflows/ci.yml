name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tox:
    name: ${{ matrix.environment }}
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - { environment: py311-sunpy7, python: "3.11" }
          - { environment: py312-sunpy8, python: "3.12" }
          - { environment: py313-sunpy8, python: "3.13" }
          - { environment: oldestdeps, python: "3.11" }
          - { environment: style, python: "3.11" }
          - { environment: docs, python: "3.12" }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install tox
      - run: tox -e ${{ matrix.environment }}

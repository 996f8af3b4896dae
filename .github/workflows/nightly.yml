name: nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  soak:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        backend: [local, kind]
        kubernetes: [1.33.4, 1.34.3]
        include:
          - {backend: local, repeat: 20}
          - {backend: kind, repeat: 3}
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
        with:
          kubernetes: ${{ matrix.kubernetes }}
      - run: make soak REPEAT=${{ matrix.repeat }} BACKEND=${{ matrix.backend }} KUBERNETES=${{ matrix.kubernetes }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: soak-${{ matrix.backend }}-${{ matrix.kubernetes }}
          path: artifacts
          if-no-files-found: ignore

  field-bugs:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        backend: [local, kind]
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: make reproduce BACKEND=${{ matrix.backend }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: field-bugs-${{ matrix.backend }}
          path: artifacts

  explore:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: make explore K='fixed correct' SHARD=${{ matrix.shard }}/4 BUDGET=10m
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: explore-${{ matrix.shard }}
          path: artifacts

  install:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the tests clone it
      - uses: ./.github/actions/setup
      - run: make test-install

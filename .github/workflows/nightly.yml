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
    timeout-minutes: 165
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

  # As a new user meets it: no set-up action, and nothing in any cache.
  empty-caches:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make e2e BACKEND=local
        env:
          XDG_CACHE_HOME: ${{ runner.temp }}/empty
          GOPATH: ${{ runner.temp }}/empty/go
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: empty-caches
          path: artifacts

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
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: make explore K=correct SHARD=${{ matrix.shard }}/4 BUDGET=10m
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: explore-${{ matrix.shard }}
          path: artifacts

  explore-every-subject:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: make explore
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: explore-every-subject
          path: artifacts

  long-tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: make test-kind test-example test-slow
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: long-tests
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

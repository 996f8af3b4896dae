# Copy this to .github/workflows/ in your operator's repository, and change the lines marked "yours".
name: nightly chaos

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  chaos:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        backend: [local, kind]
        kubernetes: [1.33.4, 1.34.3]
        shard: [0] # 0 runs the tests; the others explore
        include:
          - {backend: local, kubernetes: 1.34.3, shard: 1}
          - {backend: local, kubernetes: 1.34.3, shard: 2}
    env:
      UNKIND_BACKEND: ${{ matrix.backend }}
      UNKIND_KUBERNETES: ${{ matrix.kubernetes }}
      UNKIND_OUT: reports
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt # yours: it names unkind by its git URL. Build your controller here too
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 # lets a program stand for a pod
      - id: tools
        uses: actions/cache/restore@v4
        with:
          path: ~/.cache/unkind/tools
          key: unkind-tools-${{ runner.arch }}-${{ matrix.kubernetes }}-${{ hashFiles('requirements.txt') }}
      - run: unkind tools
      - uses: actions/cache/save@v4
        if: steps.tools.outputs.cache-hit != 'true'
        with:
          path: ~/.cache/unkind/tools
          key: ${{ steps.tools.outputs.cache-primary-key }}
      - run: pytest --unkind-repeat=3
        if: matrix.shard == 0
      - run: unkind explore plain.scenario.yaml --shard ${{ matrix.shard }}/2 --jobs 2 --budget 30m # yours: no faults
        if: matrix.shard != 0
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: reports-${{ matrix.backend }}-${{ matrix.kubernetes }}-${{ matrix.shard }}
          path: reports

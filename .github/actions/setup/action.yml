name: setup
description: Python, the virtual environment and unkind's tools

inputs:
  kubernetes:
    description: the version whose tools are installed first
    default: 1.34.3

runs:
  using: composite
  steps:
    # Ubuntu 24.04 forbids the namespaces in which a host program stands for a pod.
    - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      shell: bash
    - uses: actions/setup-python@v5
      with:
        python-version: "3.11"
        cache: pip
        cache-dependency-path: constraints.txt
    # Restored and saved apart, so that a night which fails still fills the cache.
    - id: tools
      uses: actions/cache/restore@v4
      with:
        path: ~/.cache/unkind/tools
        key: unkind-tools-${{ runner.arch }}-${{ inputs.kubernetes }}-${{ hashFiles('harness/unkind/tools/**') }}
    - run: make setup && .venv/bin/unkind tools --kubernetes "$VERSION"
      shell: bash
      env:
        VERSION: ${{ inputs.kubernetes }}
    - uses: actions/cache/save@v4
      if: steps.tools.outputs.cache-hit != 'true'
      with:
        path: ~/.cache/unkind/tools
        key: ${{ steps.tools.outputs.cache-primary-key }}

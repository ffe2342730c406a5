# Every pull request runs `make check`, for a quick answer, and `make test`, which adds the end-to-end tests.
name: Pull request

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: pull-request-${{ github.event.pull_request.number }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  make:
    name: make ${{ matrix.target }}
    strategy:
      matrix:
        target: [check, test]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The local cluster is made from Debian 12's packages, and creates namespaces and cgroups of its own. Its nodes need
    # a volume, since containerd cannot keep its layers on the container's own overlay.
    container:
      image: rust:1.95-bookworm
      options: --privileged --cgroupns=host
      volumes: [/var/opt]
    env:
      TARGET: ${{ matrix.target }}
      CARGO_INCREMENTAL: "0"
      # The cluster refuses to run programs from the home directory, which belongs to another user than the container's.
      CLUSTER_TOOLS: /var/opt/tenantry-tools
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@add3a49764cedee8ee24e82dfde87f5bc2914462 # v2.0.7
        with: {init-shell: none}
      - run: rustup component add clippy rustfmt
      - run: make "$TARGET"

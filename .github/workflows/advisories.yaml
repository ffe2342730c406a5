# Checks Cargo.lock against the RustSec database: every day, when the dependencies change, and before a release.
name: Advisories

on:
  schedule:
    - cron: "17 5 * * *"
  pull_request:
    paths: [Cargo.lock, deny.toml, .github/workflows/advisories.yaml]
  workflow_call:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@add3a49764cedee8ee24e82dfde87f5bc2914462 # v2.0.7
        with: {init-shell: none}
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      # The version that `make lint` uses, without the local cluster's other programs.
      - run: micromamba create --yes --prefix "$RUNNER_TEMP/tools" --override-channels --channel conda-forge cargo-deny=0.19
      - run: |
          "$RUNNER_TEMP/tools/bin/cargo-deny" --locked check advisories

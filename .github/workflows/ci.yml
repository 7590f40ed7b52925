name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  everything:
    runs-on: ubuntu-24.04
    # .ci/run takes its arm64 JDK and its other tools from Debian.
    container: rust:1-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: |
          git config --global --add safe.directory "$PWD"
          apt-get update
          apt-get install --yes python3-pip python3-venv nodejs npm maven
          rustup component add clippy rustfmt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The corpus of logs is not in this repository.
      - run: .ci/run --without-corpus

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, ubuntu-24.04, ubuntu-24.04-arm]
        jdk: [17, 21, 25, 26]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: ${{ matrix.jdk }}
      - run: cargo run --locked -- doctor
      - run: .ci/test
        if: ${{ !cancelled() }}

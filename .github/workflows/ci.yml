# Everything that a change must pass, and the files of a release. docs/releasing.md has the steps.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: debian:12
      # The tests make namespaces, and register qemu in one. They need an init that reaps orphans.
      options: --privileged --init --shm-size 2g
    steps:
      - run: apt-get update && apt-get install -y ca-certificates curl git bzip2
      - uses: actions/checkout@v4
      - uses: ./.github/actions/toolchain
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: test-results
          path: build*/results.xml

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: debian:12
      options: --privileged
    strategy:
      matrix:
        arch: [x86_64, aarch64]
    steps:
      - run: apt-get update && apt-get install -y ca-certificates curl git bzip2
      - uses: actions/checkout@v4
      - uses: ./.github/actions/toolchain
      - run: scripts/wheel ${{ matrix.arch }}
      - run: scripts/bundle ${{ matrix.arch }}
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.arch }}
          path: dist/

  draft-release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, package]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - name: Check that the tag is the version that was built
        run: ls dist/gpuleak-"${GITHUB_REF_NAME#v}"-*.whl
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes "See CHANGELOG.md." dist/*
        env:
          GH_TOKEN: ${{ github.token }}

# The tests, and the race beside LiteRT, on the machines that `.ci/run` can only emulate or type-check for.
name: platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, windows-2025, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install
      - run: cargo xtask test

  race:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, windows-2025, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install
      - name: Fetch published models
        env:
          coral: https://raw.githubusercontent.com/google-coral/test_data/104342d2d3
          support: https://raw.githubusercontent.com/tensorflow/tflite-support/dd3362ea68/tensorflow_lite_support/cc/test/testdata/task
        run: |
          mkdir -p target/models && cd target/models
          curl --fail --location --remote-name-all \
            "$coral"/{tf2_mobilenet_v2_1.0_224_ptq,mobilenet_v2_1.0_224_quant,movenet_single_pose_lightning_ptq}.tflite \
            "$support"/vision/{deeplabv3,mobilenet_v1_0.25_224_1_default_1}.tflite \
            "$support"/audio/yamnet_audio_classifier_with_metadata.tflite
      - name: Race
        run: |
          for threads in 1 2; do
            echo '```'
            cargo xtask bench target/models --no-gemm --threads "$threads"
            echo '```'
          done | tee -a "$GITHUB_STEP_SUMMARY"

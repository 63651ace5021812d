# Builds every file of a release, and keeps them as one artifact of the run. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: portable
            runner: ubuntu-24.04
            parts: linux windows npm sources
            targets: >-
              x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu armv7-unknown-linux-gnueabihf
              x86_64-unknown-linux-musl aarch64-unknown-linux-musl armv7-unknown-linux-musleabihf
              x86_64-pc-windows-gnullvm wasm32-unknown-unknown
          - name: apple
            runner: macos-15
            parts: macos ios
            targets: aarch64-apple-darwin x86_64-apple-darwin aarch64-apple-ios aarch64-apple-ios-sim
          - name: android
            runner: ubuntu-24.04
            parts: android
            targets: aarch64-linux-android armv7-linux-androideabi x86_64-linux-android
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup toolchain install && rustup target add ${{ matrix.targets }}
      - name: The tag names the version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid --package rulite | sed 's/.*[#@]//')"
      - run: cargo xtask dist ${{ matrix.parts }}

      - name: Install and run the files
        if: matrix.name == 'portable'
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends qemu-user wine wine64 musl libc6-{arm64,armhf}-cross
          # Ubuntu's mirrors keep ARM's packages apart, so musl's loaders are fetched one by one.
          version=$(dpkg-query --show --showformat '${Version}' musl)
          for arch in arm64 armhf; do
            curl --fail --output musl.deb "http://ports.ubuntu.com/pool/universe/m/musl/musl_${version}_$arch.deb"
            sudo dpkg --install --force-architecture musl.deb
          done
          cargo xtask cross released --quick
      - name: Run the program and the wheel
        if: matrix.name == 'apple'
        run: |
          tar -xf target/distrib/rulite-*-aarch64-apple-darwin.tar.gz -C "$RUNNER_TEMP"
          "$RUNNER_TEMP"/rulite-*/bin/rulite demo
          python -m pip install target/distrib/rulite-*arm64.whl
          python -c "import numpy, rulite; rulite.Model('crates/rulite-cli/demo/digits.tflite').run(numpy.ones((1, 8, 8, 1), 'f'))"
      - name: The libraries suit pages of 16 KB
        if: matrix.name == 'android'
        run: |
          for library in target/cross/*/dist/libtensorflowlite_c.so; do
            test "$(readelf --segments --wide "$library" | awk '$1 == "LOAD" { print $NF }' | sort -u)" = 0x4000
          done

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: |
            target/distrib
            !target/distrib/SHA256SUMS

  collect:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum rulite* > SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: .

# Builds a wheel and an archive of the binary for each platform. A tag such as v0.3.0 also attaches
# them to a draft release. Nothing is sent to a package index.
name: Release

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
        # Each is built on its own kind of machine, so that the result can be tried there.
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Build the wheel
        uses: PyO3/maturin-action@v1.51.0
        with:
          maturin-version: v1.17.3
          rust-toolchain: "1.95"
          target: ${{ matrix.target }}
          # Linux builds run in a container with glibc 2.28, so that they suit older systems.
          manylinux: "2_28"
          args: --release --out dist

      - name: Run the demo and a live trial from the wheel
        run: .ci/try-wheel dist/*.whl

      - name: Pack the wheel's binary as an archive
        run: |
          unzip -j dist/*.whl '*.data/scripts/cairn' -d binary
          version=$(binary/cairn --version | cut -d ' ' -f 2)
          if [ "$GITHUB_REF_TYPE" = tag ] && [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but Cargo.toml says $version." >&2
            exit 1
          fi
          folder="cairn-$version-$TARGET"
          mv binary "$folder"
          cp LICENSE README.md CHANGELOG.md "$folder"
          tar -czf "dist/$folder.tar.gz" "$folder"

      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true

      - name: Attach the files to a draft release
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.whl *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag \
            --title "Cairn $GITHUB_REF_NAME" --notes "CHANGELOG.md says what changed." ./*

name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-24.04
    # A binary needs a C library as new as its builder's, so this is the oldest system that we support.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Build the package and the binary
        run: |
          mkdir release
          package=$(scripts/deb)
          # GitHub would rename a file with a tilde, and its checksum would name none.
          cp "$package" "release/$(basename "$package" | tr '~' -)"
          tar --create --gzip --file "release/pullwright-$GITHUB_REF_NAME-linux-$(uname -m).tar.gz" \
            LICENSE --directory target/release pullwright
          cd release
          sha256sum pullwright* >SHA256SUMS
      - name: The tag is the version in Cargo.toml
        run: test "$(target/release/pullwright --version)" = "pullwright ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v5
        with:
          name: release
          path: release

  # The one job that may write runs none of the repository's code, or its dependencies'.
  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}

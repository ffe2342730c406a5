# Pushing the tag vX.Y.Z publishes the images to the repository's own ghcr.io namespace, and drafts a release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: The generated files are current, and carry the tag's version
        run: |
          cargo run --locked --bin tenantry-generate -- --check
          image=$(deploy/image-name)
          if [[ $GITHUB_REF_NAME != "v${image##*:}" ]]; then
            echo "::error::the tag is $GITHUB_REF_NAME, and Cargo.toml says ${image##*:}"
            exit 1
          fi

  plugin:
    needs: check
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, platform: linux-amd64}
          - {runner: ubuntu-24.04-arm, platform: linux-arm64}
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: |
          deploy/build-static release kubectl-tenantry dist/kubectl-tenantry
          dist/kubectl-tenantry --help
          tar --create --gzip --file "dist/kubectl-tenantry-${GITHUB_REF_NAME#v}-$PLATFORM.tar.gz" \
            LICENSE --directory dist kubectl-tenantry
      - uses: actions/upload-artifact@v4
        with:
          name: plugin-${{ matrix.platform }}
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    needs: plugin
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - uses: actions/download-artifact@v4
        with: {pattern: plugin-*, path: dist/release, merge-multiple: true}
      - name: Push the operator's image and the bundle's, and package what names them
        run: |
          version=${GITHUB_REF_NAME#v} repository=ghcr.io/${GITHUB_REPOSITORY,,}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx build --file deploy/Dockerfile --platform linux/amd64,linux/arm64 --push \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --tag "$repository:$version" --metadata-file dist/image.json .
          deploy/package-release "$repository" "$(jq --raw-output '."containerimage.digest"' dist/image.json)" dist/release

          mkdir dist/bundle
          tar --extract --file "dist/release/tenantry-olm-bundle-$version.tar.gz" --directory dist/bundle
          docker buildx build --file dist/bundle/bundle.Dockerfile --provenance=false --push \
            --tag "$repository-bundle:$version" dist/bundle
      - name: Draft the release
        working-directory: dist/release
        run: |
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes \
            ./* ../SHA256SUMS

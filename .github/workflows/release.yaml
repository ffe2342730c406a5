# Pushing the tag vX.Y.Z publishes signed images to the repository's own ghcr.io namespace, and drafts a release.
# Users trust this file's path as the signer, as docs/releases.md shows, so do not rename it.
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
  advisories:
    uses: ./.github/workflows/advisories.yaml

  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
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
      - name: List the crates of each binary
        run: |
          mkdir dist
          for binary in tenantry kubectl-tenantry; do
            deploy/make-sbom "$binary" >"dist/$binary-${GITHUB_REF_NAME#v}.cdx.json"
          done
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with: {name: part-sboms, path: dist, if-no-files-found: error}

  plugin:
    needs: [advisories, check]
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, platform: linux-amd64}
          - {runner: ubuntu-24.04-arm, platform: linux-arm64}
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: |
          deploy/build-static release kubectl-tenantry dist/kubectl-tenantry
          dist/kubectl-tenantry --help
          deploy/package-plugin dist/kubectl-tenantry "$PLATFORM" dist
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: part-plugin-${{ matrix.platform }}
          path: dist/*.tar.gz
          if-no-files-found: error

  images:
    needs: plugin
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    outputs:
      repository: ${{ steps.push.outputs.repository }}
      operator-digest: ${{ steps.push.outputs.operator-digest }}
      bundle-digest: ${{ steps.push.outputs.bundle-digest }}
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with: {persist-credentials: false}
      - uses: docker/setup-buildx-action@8d2750c68a42422c14e847fe6c8ac0403b4cbd6f # v3.12.0
      - uses: azure/setup-helm@1a275c3b69536ee54be43f2070a358922e12c8d4 # v4.3.1
      - name: Push the operator's image and the bundle's, and package what names them
        id: push
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=${GITHUB_REF_NAME#v} repository=ghcr.io/${GITHUB_REPOSITORY,,}
          source=org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          mkdir -p dist/bundle
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx build --file deploy/Dockerfile --platform linux/amd64,linux/arm64 --push --label "$source" \
            --tag "$repository:$version" --metadata-file dist/operator.json .
          operator=$(jq --exit-status --raw-output '."containerimage.digest"' dist/operator.json)
          deploy/package-release "$repository" "$operator" dist/release

          tar --extract --file "dist/release/tenantry-olm-bundle-$version.tar.gz" --directory dist/bundle
          docker buildx build --file dist/bundle/bundle.Dockerfile --provenance=false --push --label "$source" \
            --tag "$repository-bundle:$version" --metadata-file dist/bundle.json dist/bundle
          bundle=$(jq --exit-status --raw-output '."containerimage.digest"' dist/bundle.json)
          deploy/make-sbom tenantry-bundle dist/bundle >"dist/release/tenantry-bundle-$version.cdx.json"

          printf '%s\n' "$repository@$operator" "$repository-bundle@$bundle" >dist/release/images.txt
          printf '%s\n' "repository=$repository" "operator-digest=$operator" "bundle-digest=$bundle" >>"$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with: {name: part-installs, path: dist/release, if-no-files-found: error}

  # The only job that can sign. It compiles nothing, so no dependency's build script runs with that right.
  sign:
    needs: images
    runs-on: ubuntu-24.04
    permissions:
      attestations: write # To store the provenance
      contents: read
      id-token: write # To get Sigstore's certificates
      packages: write # To put signatures and attestations beside the images
    env:
      OPERATOR: ${{ needs.images.outputs.repository }}@${{ needs.images.outputs.operator-digest }}
      BUNDLE: ${{ needs.images.outputs.repository }}-bundle@${{ needs.images.outputs.bundle-digest }}
    steps:
      - uses: actions/checkout@11d5960a326750d5838078e36cf38b85af677262 # v4.4.0
        with: {persist-credentials: false}
      - uses: sigstore/cosign-installer@6f9f17788090df1f26f669e9d70d6ae9567deba6 # v4.1.2
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with: {pattern: part-*, path: dist/release, merge-multiple: true}
      - name: Sign the images, and attach their SBOMs
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          deploy/sign-image "$OPERATOR" "dist/release/tenantry-${GITHUB_REF_NAME#v}.cdx.json"
          deploy/sign-image "$BUNDLE" "dist/release/tenantry-bundle-${GITHUB_REF_NAME#v}.cdx.json"
      - name: Attest the provenance of the operator's image
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-name: ${{ needs.images.outputs.repository }}
          subject-digest: ${{ needs.images.outputs.operator-digest }}
          push-to-registry: true
          create-storage-record: false # It would need one more permission
      - name: Attest the provenance of the bundle's image
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-name: ${{ needs.images.outputs.repository }}-bundle
          subject-digest: ${{ needs.images.outputs.bundle-digest }}
          push-to-registry: true
          create-storage-record: false
      - name: Write krew's manifest, and sign the checksums of the files
        working-directory: dist/release
        run: |
          ../../deploy/krew-manifest "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" . >tenantry.yaml
          sha256sum -- * >../SHA256SUMS
          mv ../SHA256SUMS .
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
      - name: Attest the provenance of the files
        id: files
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with: {subject-checksums: dist/release/SHA256SUMS}
      - run: cp "$PROVENANCE" dist/release/provenance.sigstore.json
        env:
          PROVENANCE: ${{ steps.files.outputs.bundle-path }}
      - name: Verify everything as docs/releases.md does
        working-directory: dist/release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          identity=https://github.com/$GITHUB_REPOSITORY/.github/workflows/release.yaml@refs/tags/$GITHUB_REF_NAME
          signer=(--certificate-identity "$identity" --certificate-oidc-issuer https://token.actions.githubusercontent.com)
          builder=(--repo "$GITHUB_REPOSITORY" --cert-identity "$identity" --deny-self-hosted-runners)
          cosign verify-blob "${signer[@]}" --bundle SHA256SUMS.sigstore.json SHA256SUMS
          sha256sum --check SHA256SUMS
          gh attestation verify install.yaml "${builder[@]}" --bundle provenance.sigstore.json
          for image in "$OPERATOR" "$BUNDLE"; do
            cosign verify "${signer[@]}" "$image" >/dev/null
            # ghcr.io lists all three under one tag, where a write can lose the one before it.
            for type in https://sigstore.dev/cosign/sign/v1 cyclonedx slsaprovenance1; do
              cosign verify-attestation "${signer[@]}" --type "$type" "$image" >/dev/null
            done
            gh attestation verify "oci://$image" "${builder[@]}"
          done
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with: {name: release, path: dist/release, if-no-files-found: error}

  draft:
    needs: sign
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@d3f86a106a0bac45b974a628896c90dbdf5c8093 # v4.3.0
        with: {name: release, path: release}
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes release/*

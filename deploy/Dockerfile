# The same image as `make image`. From the repository's root:
#   docker buildx build --file deploy/Dockerfile --platform linux/amd64,linux/arm64 .
# The compiler runs on the builder's own architecture, so nothing is emulated.
FROM --platform=$BUILDPLATFORM docker.io/library/rust:1.95-bookworm AS build
ARG BUILDARCH
ARG TARGETARCH
RUN if [ "$TARGETARCH" != "$BUILDARCH" ]; then \
      case "$TARGETARCH" in arm64) machine=aarch64 ;; amd64) machine=x86_64 ;; *) exit 1 ;; esac && \
      rustup target add "$machine-unknown-linux-gnu" && \
      apt-get update && \
      apt-get install --yes --no-install-recommends "gcc-$(echo "$machine" | tr _ -)-linux-gnu" "libc6-dev-$TARGETARCH-cross"; \
    fi
WORKDIR /source
COPY . .
RUN ARCH=$TARGETARCH deploy/stage-image release /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/tenantry"]

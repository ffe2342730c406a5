# Variables given to make, such as FILTER or NODES, reach the scripts through the environment.
CLUSTER := e2e/cluster/cluster
WITH_TOOLS = PATH="$$($(CLUSTER) bin):$$PATH"
UNIT_TESTS = TENANTRY_TEST_BIN="$$($(CLUSTER) bin)" cargo test --locked --workspace --exclude tenantry-e2e
SCRIPTS = $(shell grep -rlIE '^\#(!/usr/bin/env bash| shellcheck shell=bash)' .ci deploy e2e)

.NOTPARALLEL:
.PHONY: help demo demo-down check test lint advisories unit e2e soak bench rehearse image push install deploy generate dev-tools

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1|/p' Makefile | while IFS='|' read -r name text; do printf '  %-10s %s\n' "$$name" "$$text"; done

demo: ## Boot a local cluster, and run the operator and a Tenant in it
	@e2e/demo up

demo-down: ## End the local cluster and delete its data
	@e2e/demo down

check: lint unit ## Run lint and unit, which need no cluster

test: check e2e ## Run everything that guards a change: check and e2e

lint: dev-tools ## Check format, clippy, scripts, the workflows, alert rules, release packaging, dependencies and generated files
	cargo fmt --all --check
	@echo shellcheck; "$$($(CLUSTER) bin)/shellcheck" --external-sources $(SCRIPTS)
	$(WITH_TOOLS) actionlint .github/workflows/*.yaml
	$(WITH_TOOLS) deploy/monitoring/test-alerts
	$(WITH_TOOLS) cargo-deny --locked check licenses bans sources
	$(WITH_TOOLS) deploy/test-release
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo run --locked --bin tenantry-generate -- --check

advisories: dev-tools ## Check the dependencies for known vulnerabilities, which needs the internet
	$(WITH_TOOLS) cargo-deny --locked check advisories

unit: dev-tools ## Run the tests that need no cluster [FILTER=name TENANTRY_UPSTREAM=folder]
	$(UNIT_TESTS) -- $(FILTER)
ifneq ($(TENANTRY_UPSTREAM),)
	TENANTRY_UPSTREAM="$$(realpath "$$TENANTRY_UPSTREAM")" $(UNIT_TESTS) --tests -- --ignored $(or $(FILTER),upstream::)
endif

e2e: ## Run the tests on a cluster [FILTER=name JOBS=4 SEED=1 KEEP=1 PEER=folder SERVER=image.tar E2E_KUBECONFIG=path E2E_CONTEXT=name]
	@e2e/run-tests

soak: dev-tools ## Run the long variants of the tests, with a fresh seed [SEED=n, and the settings of e2e]
	@e2e/soak

bench: ## Measure the release build in the local cluster, and print a table [FILTER=case KEEP=1 PEER=folder]
	@e2e/bench

rehearse: ## Try the slow parts of a release: `make install` from a registry, arm64, and `cargo install`
	@e2e/rehearse

image: ## Write the operator's image to dist/tenantry-image.tar [PROFILE=release ARCH=arm64]
	@deploy/build-image $(or $(PROFILE),release)

push: ## Build the image, push it, and write dist/install.yaml, which names it [REGISTRY=host/path]
	@deploy/push-image "$$REGISTRY"

install: ## Push the image, and install from it in kubectl's current context [REGISTRY=host/path]
	@deploy/push-image --install "$$REGISTRY"

deploy: ## Run this tree's operator in the local cluster, booting it if need be [PROFILE=dev]
	@e2e/deploy

generate: ## Rewrite the manifests, charts, bundle and API reference from their sources
	cargo run --locked --bin tenantry-generate

dev-tools:
	@$(CLUSTER) dev-tools

# Variables given to make, such as FILTER or NODES, reach the scripts through the environment.
CLUSTER := e2e/cluster/cluster
SCRIPTS = $(shell grep -rlIE '^\#(!/usr/bin/env bash| shellcheck shell=bash)' .ci deploy e2e)

.NOTPARALLEL:
.PHONY: help demo demo-down test lint unit e2e soak image deploy generate dev-tools

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1|/p' Makefile | while IFS='|' read -r name text; do printf '  %-10s %s\n' "$$name" "$$text"; done

demo: ## Boot a local cluster, and run the operator and a Tenant in it
	@e2e/demo up

demo-down: ## End the local cluster and delete its data
	@e2e/demo down

test: lint unit e2e ## Run lint, unit and e2e

lint: dev-tools ## Check format, clippy, shell scripts, alert rules and generated files
	cargo fmt --all --check
	@echo shellcheck; "$$($(CLUSTER) bin)/shellcheck" --external-sources $(SCRIPTS)
	PATH="$$($(CLUSTER) bin):$$PATH" deploy/monitoring/test-alerts
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo run --locked --bin tenantry-generate -- --check

unit: dev-tools ## Run the tests that need no cluster [FILTER=name]
	TENANTRY_TEST_BIN="$$($(CLUSTER) bin)" cargo test --locked --workspace --exclude tenantry-e2e -- $(FILTER)

e2e: ## Run the tests on a cluster [FILTER=name JOBS=4 KEEP=1 E2E_KUBECONFIG=path E2E_CONTEXT=name]
	@e2e/run-tests

soak: ## Run the long variants of those tests, with the same settings
	@e2e/run-tests --ignored

image: ## Write the operator's image to dist/tenantry-image.tar [PROFILE=release]
	@deploy/build-image $(or $(PROFILE),release)

deploy: ## Run this tree's operator in the local cluster, booting it if need be [PROFILE=dev]
	@e2e/deploy

generate: ## Rewrite deploy/install.yaml from the Rust types
	cargo run --locked --bin tenantry-generate

dev-tools:
	@$(CLUSTER) dev-tools

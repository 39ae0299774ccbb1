BIN := node_modules/.bin
TENON := node dist/cli/main.js
INSTALLED := node_modules/.package-lock.json

.PHONY: help build demo test lint format

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

$(INSTALLED): package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

build: $(INSTALLED) ## Compile into dist/
	@$(BIN)/tsx scripts/build.ts

test: build ## Run the unit and end-to-end tests (needs only Node)
	$(BIN)/vitest run --project unit --project e2e

lint: $(INSTALLED) ## Check types, lint rules and formatting
	$(BIN)/tsc
	$(BIN)/eslint .
	$(BIN)/prettier --check --log-level warn .

format: $(INSTALLED) ## Reformat every file
	$(BIN)/prettier --write --log-level warn .

BIN := node_modules/.bin
TENON := node dist/cli/main.js
INSTALLED := node_modules/.package-lock.json

.PHONY: help build demo bench test lint format

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

$(INSTALLED): package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

build: $(INSTALLED) ## Compile into dist/
	@$(BIN)/tsx scripts/build.ts

demo: build ## Run a small example: readings from a file, through Lua, to the terminal
	@printf '\nThe input, examples/demo/readings.jsonl:\n\n'; cat examples/demo/readings.jsonl
	@printf '\nThe script, examples/demo/demo.lua:\n\n'; cat examples/demo/demo.lua
	@printf '\n$$ tenon run demo.jsonc --script readings=demo.lua --exit-when-done\n\n'
	@cd examples/demo && node ../../dist/cli/main.js run demo.jsonc --script readings=demo.lua --exit-when-done

test: build ## Run the unit and end-to-end tests (needs only Node)
	$(BIN)/vitest run --project unit --project e2e

bench: build ## Measure speed and memory; optionally CASES="w1 copy" ROUNDS=3 RECORDS=500000
	@$(BIN)/tsx bench/main.ts $(CASES) $(ROUNDS:%=--rounds %) $(RECORDS:%=--records %)

lint: $(INSTALLED) ## Check types, lint rules and formatting
	$(BIN)/tsc
	$(BIN)/eslint .
	$(BIN)/prettier --check --log-level warn .

format: $(INSTALLED) ## Reformat every file
	$(BIN)/prettier --write --log-level warn .

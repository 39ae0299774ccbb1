BIN := node_modules/.bin
INSTALLED := node_modules/.package-lock.json

.PHONY: help build demo bench chaos test test-system debian-packages guest-image lint format deb rpm install uninstall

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

test-system: build debian-packages ## Run the tests that take a guest machine, a broker or a browser (installs Debian packages)
	$(BIN)/vitest run --project system

debian-packages:
	@test/system/install-packages.sh

# The tests build it too if it is missing, but then they wait for it.
guest-image: $(INSTALLED) debian-packages
	@$(BIN)/tsx --eval 'import { guestImage } from "./test/system/guest/machine.ts"; guestImage().then(console.log)'

bench: build ## Measure speed and memory; optionally CASES="w1 copy" ROUNDS=3 RECORDS=500000
	@$(BIN)/tsx bench/main.ts $(CASES) $(ROUNDS:%=--rounds %) $(RECORDS:%=--records %)

chaos: build ## Kill, pause and update a loaded Pipeline, then account for every record; optionally FAULTS=1000 SEED=1
	@$(BIN)/tsx bench/chaos/main.ts $(FAULTS:%=--faults %) $(SEED:%=--seed %)

lint: $(INSTALLED) ## Check types, lint rules and formatting
	$(BIN)/tsc
	$(BIN)/tsc --project src/dashboard
	$(BIN)/eslint .
	$(BIN)/prettier --check --log-level warn .

format: $(INSTALLED) ## Reformat every file
	$(BIN)/prettier --write --log-level warn .

deb: build ## Build a Debian package in release/; NODE_BINARY names the runtime to carry
rpm: build ## Build an RPM package in release/
install: build ## Install under PREFIX with a systemd unit or a launchd agent; honours DESTDIR
uninstall: $(INSTALLED) ## Remove what `make install` placed, and keep state and configuration
deb rpm install uninstall:
	@$(BIN)/tsx scripts/package.ts $@

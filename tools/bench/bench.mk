BENCH := .tools/bench
RIVALS := tools/bench/rivals
MODES = receivers
RELEASE = PATH="$(CURDIR)/$(VENV)/bin:$$PATH" cargo lambda build --release --skip-target-check --x86-64
BENCH_NODE = PATH="$(CURDIR)/$(BENCH)/node/bin:$$PATH"

# Each release binary takes a minute to link, so a mode builds only those that it runs.
BENCH_receivers := --package=bird
BENCH_paths := --package=bird --package=relay --package=hookctl --example=any-provider
BENCH_providers := --example=any-provider --package=hookctl
BENCH_pipeline := --package=bird --package=relay --example=released-worker --package=forwarder
BENCH_routes := --package=bird --package=relay
BENCH_search := --package=bird --package=hookctl
BENCH_cost := --package=bird --package=relay --example=released-worker --package=sweeper
BENCH_backlog := --package=bird --package=sweeper --package=hookctl
BENCH_MODES = $(patsubst all,receivers cost paths providers pipeline routes backlog search dev,$(MODES))
BENCH_BUILDS = $(sort $(foreach mode,$(BENCH_MODES),$(BENCH_$(mode))))
BENCH_RIVALS := $(BENCH)/lambda/plain/bootstrap $(BENCH)/bundle/index.mjs $(BENCH)/python/stamp

.PHONY: bench

bench: $(TEST_TOOLS) $(if $(filter receivers,$(BENCH_MODES)),$(BENCH_RIVALS)) ## Measure bird beside three alternatives. MODES=all measures everything else too
	$(if $(filter --package=%,$(BENCH_BUILDS)),$(RELEASE) $(filter --package=%,$(BENCH_BUILDS)))
	$(if $(filter --example=%,$(BENCH_BUILDS)),$(RELEASE) --package=receiver --package=consumer $(filter --example=%,$(BENCH_BUILDS)))
	@$(BENCH_NODE) $(PYTHON) -m bench $(BENCH_MODES)

$(BENCH)/lambda/plain/bootstrap: $(RIVALS)/rust/Cargo.toml $(RIVALS)/rust/src/main.rs | $(DEV_TOOLS)
	CARGO_TARGET_DIR=$(CURDIR)/$(BENCH)/target $(RELEASE) --manifest-path $< --lambda-dir $(BENCH)/lambda
	@touch $@

$(BENCH)/bundle/index.mjs: $(wildcard $(RIVALS)/node/*)
	@$(BENCH_NODE) node -e 'process.exit(+(parseInt(process.versions.node) < 24))' 2>/dev/null \
	  || micromamba create --yes --quiet --prefix $(CURDIR)/$(BENCH)/node --channel conda-forge nodejs=24 \
	  || { echo "error: the benchmark needs Node 24 or later on PATH, or micromamba to fetch it" >&2; exit 1; }
	@mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && export $(BENCH_NODE) && npm install --silent && npx esbuild runtime.js --outfile=$(@F) \
	  --bundle --minify --platform=node --target=node24 --format=esm --main-fields=module,main --log-level=warning \
	  --banner:js='import { createRequire } from "node:module"; const require = createRequire(import.meta.url);'

$(BENCH)/python/stamp: $(RIVALS)/python/requirements.txt | $(DEV_TOOLS)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --upgrade --target $(@D) --requirement $<
	@touch $@

# The tests, `check-release` and `bench` take the server program from SW_SERVER, and the module's
# file from SW_MODULE.
ROOT := ../..
BIN := node_modules/.bin
BUILD := build/index.js

TEST := node --test --test-timeout 180000 --test-reporter spec --test-concurrency 2
ALL_TESTS := test/slow/*.test.mjs test/*.test.mjs

.PHONY: test test-all test-oldest lint dist check-release bench clean

test: $(BUILD)
	$(TEST) test/*.test.mjs

test-all: $(BUILD)
	SW_CLIENTS=majors $(TEST) $(ALL_TESTS)

test-oldest: $(BUILD)
	SW_CLIENTS=oldest $(TEST) $(ALL_TESTS)

lint: node_modules
	$(BIN)/tsc --noEmit
	$(BIN)/eslint --max-warnings 0 .
	$(BIN)/prettier --check --log-level warn .

dist: $(BUILD)
	mkdir -p $(ROOT)/dist
	cp $(ROOT)/LICENSE LICENSE
	npm pack --loglevel warn --pack-destination $(ROOT)/dist

check-release: dist
	node release/check.mjs

bench: $(BUILD)
	@node bench/stores.mjs

clean:
	rm -rf build node_modules LICENSE

$(BUILD): node_modules tsconfig.json $(shell find src)
	@rm -rf build
	@$(BIN)/tsc --noEmitOnError >&2

node_modules: package-lock.json
	@$(ROOT)/scripts/setup node
	@npm ci --no-audit --no-fund --loglevel error >&2
	@touch $@

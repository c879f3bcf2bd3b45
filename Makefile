PREFIX ?= /usr/local
DESTDIR ?=
FUZZ_SECONDS ?= 60

MODULE := target/release/libsliding_window.so
SOURCES := Cargo.toml Cargo.lock crates/core/Cargo.toml $(shell find src crates/core/src -name '*.rs')
SERVERS := redis-7.0 redis-8.8 valkey-9.1
CLIENTS := python node

export CARGO_TARGET_DIR := $(CURDIR)/target
export SW_MODULE := $(CURDIR)/$(MODULE)

# Starts a recipe line that needs SW_SERVER: the server named by the argument, or any.
with_server = SW_SERVER=$$(scripts/server $(1)) && export SW_SERVER &&

# Makes the target named by the first argument in each client package of the second.
in_clients = for client in $(2); do $(MAKE) --no-print-directory -C clients/$$client $(1) || exit; done

.PHONY: build run serve test test-all test-slow test-rust test-oldest-redis lint bench accuracy fuzz memcheck soak dist check-release install clean

build: $(MODULE)

$(MODULE): $(SOURCES)
	@scripts/setup build
	cargo build --release --locked
	@touch $@

run: $(MODULE)
	@scripts/run $(PORT)

serve: $(MODULE)
	cargo build --release --locked --package sliding-window-service
	@scripts/serve target/release/sliding-window

test: test-rust
	$(call with_server,$(SERVER)) $(call in_clients,test,$(CLIENTS))

test-all:
	for server in $(SERVERS); do $(MAKE) test-slow SERVER=$$server || exit; done
	$(call with_server,redis-8.8) $(call in_clients,test-oldest,$(CLIENTS))
	$(MAKE) test-oldest-redis

# The Rust client on the first `redis` that it allows. That needs another lock file, and so a copy.
test-oldest-redis: $(MODULE)
	rm -rf target/oldest && mkdir target/oldest && git ls-files | tar -cT - | tar -xC target/oldest
	cd target/oldest && cargo update redis --precise $$(sed -n 's/^redis = { version = "\([0-9.]*\)".*/\1/p' crates/client/Cargo.toml)
	$(call with_server,redis-8.8) cd target/oldest && cargo test --package sliding-window-client --tests

test-slow: test-rust
	$(call with_server,$(SERVER)) cargo test --workspace --locked --tests -- --ignored --skip soak:: --skip new_fixtures::
	$(call with_server,$(SERVER)) $(call in_clients,test-all,$(CLIENTS))

# Built together, the tests and the module with run-time checks share their dependencies.
test-rust test-slow: export SW_CHECKED_MODULE := $(CARGO_TARGET_DIR)/debug/libsliding_window.so
# Many tests wait for a server's own timers, so more run at once than there are cores.
test-rust test-slow test-oldest-redis: export RUST_TEST_THREADS ?= $(shell expr $$(nproc) + 4)
test-rust: $(MODULE)
	@scripts/setup openssl
	cargo build --workspace --locked --lib --tests
	$(call with_server,$(SERVER)) cargo test --workspace --locked

lint:
	@scripts/setup build shellcheck luacheck
	cargo fmt --all --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo clippy --package sliding-window-client --no-default-features --locked -- -D warnings
	cargo clippy --manifest-path fuzz/Cargo.toml --locked -- -D warnings
	shellcheck scripts/* .ci/run
	luacheck --quiet --read-globals redis KEYS ARGV unpack -- crates/harness/lua packaging
	$(call in_clients,lint,$(CLIENTS))

bench: $(MODULE)
ifneq ($(or $(filter-out $(CLIENTS),$(SUITES)),$(if $(SUITES),,all)),)
	@cargo run --quiet --release --locked --package sliding-window-bench -- $(filter-out $(CLIENTS),$(SUITES))
endif
	@$(call with_server,redis-8.8) $(call in_clients,bench,$(filter $(or $(SUITES),$(CLIENTS)),$(CLIENTS)))

accuracy:
	@cargo run --quiet --release --locked --package sliding-window-bench --bin accuracy -- "$$TRACE" "$$WINDOW" "$$LIMIT" "$$BY"

# The fuzzed code has no `unsafe`, so it needs no sanitizer and no nightly compiler.
fuzz: .tools/bin/cargo-fuzz
	SW_CORPUS=$(CURDIR)/fuzz/corpus cargo test --package sliding-window-core --test hostile
	for target in arguments packed_value; do \
	  .tools/bin/cargo-fuzz run --sanitizer none $$target -- -max_total_time=$(FUZZ_SECONDS) -max_len=20000 -timeout=5 || exit; \
	done

memcheck: $(MODULE)
	@scripts/memcheck

soak: $(MODULE)
	$(call with_server,$(SERVER)) cargo test --release --locked --test server -- --ignored --nocapture soak
	$(call with_server,$(SERVER)) cargo test --release --locked --package sliding-window-service -- --ignored soak::

dist:
	@scripts/dist
	@$(call in_clients,dist,$(CLIENTS))

check-release: dist $(MODULE)
	@scripts/check-release
	@$(call with_server,redis-8.8) $(call in_clients,check-release,$(CLIENTS))

install: $(MODULE)
	install -D -m 755 $(MODULE) "$(DESTDIR)$(PREFIX)/lib/redis/modules/libsliding_window.so"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/sliding-window" README.md LICENSE packaging/redis_exporter.lua
	sed 's|^loadmodule .*|loadmodule "$(PREFIX)/lib/redis/modules/libsliding_window.so"|' redis.conf \
	  > "$(DESTDIR)$(PREFIX)/share/sliding-window/redis.conf"

clean:
	$(call in_clients,clean,$(CLIENTS))
	rm -rf target dist .tools

.tools/bin/cargo-fuzz:
	cargo install --locked --root .tools cargo-fuzz

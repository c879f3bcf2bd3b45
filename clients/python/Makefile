# The tests, `check-release` and `bench` need a server program in SW_SERVER and the module in SW_MODULE.
ROOT := $(abspath ../..)
VENV := $(ROOT)/.tools/python
BIN := $(VENV)/bin
READY := $(VENV)/.ready
OLDEST := $(VENV)/oldest
EXAMPLE := $(ROOT)/examples/llm-gateway
# More workers than cores, because the tests of outages mostly wait.
PYTEST := "$(BIN)/pytest" -q --numprocesses 6 --dist worksteal

.PHONY: test test-all test-oldest express lint dist check-release bench clean

test: $(READY)
	$(PYTEST) -m "not slow"

test-all: $(READY) express
	$(PYTEST)

test-oldest: $(OLDEST)/.ready express
	PYTHONPATH="$(OLDEST)" $(PYTEST)

# The example shares a limit with an Express app.
express:
	@$(MAKE) --no-print-directory -C ../node build/index.js

lint: $(READY)
	"$(BIN)/ruff" check --config pyproject.toml . "$(EXAMPLE)"
	"$(BIN)/ruff" format --check --config pyproject.toml . "$(EXAMPLE)"
	"$(BIN)/mypy"

dist: $(READY)
	rm -f "$(ROOT)"/dist/sliding_window_client-*.whl
	"$(BIN)/hatchling" build --target wheel --directory "$(ROOT)/dist"

check-release: dist
	PYTHONPATH=tests "$(BIN)/python" tests/check_release.py

bench: $(READY)
	@PYTHONPATH="$(CURDIR)/src:$(CURDIR)/tests" "$(BIN)/python" bench/main.py

clean:
	rm -rf "$(VENV)" .mypy_cache .pytest_cache .ruff_cache "$(ROOT)"/dist/sliding_window_client-*.whl
	find . -name __pycache__ -prune -exec rm -r {} +

$(READY): requirements.txt
	@"$(ROOT)/scripts/setup" python openssl
	@python3 -m venv "$(VENV)"
	@"$(BIN)/pip" install --quiet --disable-pip-version-check --requirement $< >&2
	@touch $@

# The lowest redis-py that pyproject.toml allows.
$(OLDEST)/.ready: pyproject.toml $(READY)
	@rm -rf "$(OLDEST)"
	@"$(BIN)/pip" install --quiet --disable-pip-version-check --target "$(OLDEST)" \
		"redis==$$(sed -n 's/.*"redis>=\([0-9.]*\)".*/\1/p' $<)" >&2
	@touch $@

# `test`, `check-release` and `bench` need a server program in SW_SERVER and the module in SW_MODULE.
ROOT := $(abspath ../..)
VENV := $(ROOT)/.tools/python
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: test lint dist check-release bench clean

test: $(READY)
	"$(BIN)/pytest" -q

lint: $(READY)
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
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

# Each target installs what it needs and builds first. docs/development.md has the details.
VENV := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tilewright-dev/venv
PYTHON := PYTHONPATH="$(CURDIR)/build/python" "$(VENV)/bin/python"
JOBS ?= $(shell nproc)

.PHONY: build demo test test-unit test-lit test-python test-sanitizers test-install lint format bench
.PHONY: configure fuzz wheel gpu-archive clean
.NOTPARALLEL:

build: configure
	@cmake --build build --parallel $(JOBS)

configure:
	@scripts/setup.sh
	@test -f build/build.ninja || cmake --preset default

demo: configure
	@cmake --build build --parallel $(JOBS) --target tilewright_python
	@$(PYTHON) examples/demo.py

test: test-unit test-lit test-python

test-unit: build
	@scripts/setup.sh test
	ctest --test-dir build --parallel $(JOBS) --output-on-failure --no-tests=error

test-lit: build
	@scripts/setup.sh test
	"$(VENV)/bin/lit" --succinct --verbose --workers $(JOBS) test/lit

test-python: build
	@scripts/setup.sh test peers models
	$(PYTHON) -m pytest --numprocesses $(JOBS) $(ARGS)

# One test runs out of memory on purpose, and another forks.
test-sanitizers: export ASAN_OPTIONS = allocator_may_return_null=1
test-sanitizers: export TSAN_OPTIONS = allocator_may_return_null=1:die_after_fork=0
test-sanitizers: build
	@scripts/setup.sh test
	cmake --build build --parallel $(JOBS) --target runtime_test_address runtime_test_thread
	build/bin/runtime_test_address --gtest_brief=1
	build/bin/runtime_test_thread --gtest_brief=1

test-install: wheel
	@scripts/setup.sh test peers lint
	"$(VENV)/bin/python" -m pytest test/install $(ARGS)

fuzz: build
	@scripts/setup.sh test peers models
	cmake --build build --parallel $(JOBS) --target fuzzers
	$(PYTHON) test/fuzz/run.py $(ARGS)

lint: build
	@scripts/setup.sh lint
	scripts/lint --jobs $(JOBS)

format:
	@scripts/setup.sh lint
	scripts/lint --fix --no-tidy

bench: build
	@scripts/setup.sh peers models
	$(PYTHON) -m bench $(ARGS)

wheel:
	@scripts/setup.sh wheel
	JOBS=$(JOBS) scripts/wheel.sh

gpu-archive: wheel
	@scripts/setup.sh archive test
	scripts/gpu-archive/build.sh

clean:
	rm -rf build build-*/ dist

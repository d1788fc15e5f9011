# Each target sets up what it needs. `make demo` is the place to start.

VENV := .venv
BIN := $(VENV)/bin
# Where scripts/install-tools.sh puts Rust if it has to install it.
export PATH := $(HOME)/.cargo/bin:$(PATH)
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python
CARGO_OPTIONS := --locked --manifest-path simulator/Cargo.toml
# What setuptools-rust will run, which then finds nothing left to do, or reports the error.
HEAD_START := PYO3_BUILD_EXTENSION_MODULE=1 cargo rustc --lib --release --locked --crate-type cdylib \
	--manifest-path simulator/binding/Cargo.toml --features pyo3/extension-module
PACKAGES := $(MAKE) --no-print-directory packages
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
ENGINE_SOURCES := $(shell find simulator -name target -prune -o \( -name '*.rs' -o -name 'Cargo.*' \) -print)
C_SOURCES := $(shell find firmware tests leaklab examples -name build -prune -o -name '*.[ch]' -print)
WEB_SOURCES := leaklab/evaluate/viewer/static
export DENO_NO_UPDATE_CHECK := 1

.PHONY: demo analysis setup packages boards test end-to-end check lint format acceptance benchmarks tables lab notebooks wheel lock clean tools
.NOTPARALLEL:

demo: $(if $(BOARD),boards,setup)
	$(BIN)/leaklab demo $(addprefix --board ,$(BOARD))

setup: $(VENV)/leaklab.stamp

# All of `setup` but the simulator and leaklab itself.
packages: $(VENV)/requirements.stamp
	@:

# The compilers of every board, where `setup` installs only the default board's.
boards: setup
	@scripts/install-tools.sh boards

test: setup
	@scripts/install-tools.sh test
	cargo test --quiet $(CARGO_OPTIONS) --package leaklab-engine --lib
	$(PYTEST)

# Runs the demo, the labs and the analysis notebooks, and builds and installs a wheel.
end-to-end: boards
	@scripts/install-tools.sh browser
	$(PYTEST) -m 'end_to_end and not acceptance'

check: boards
	$(BIN)/leaklab check

lint: packages
	@scripts/install-tools.sh lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy leaklab setup.py scripts
	$(BIN)/mypy benchmarks capture
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/deno lint --quiet $(WEB_SOURCES)
	$(BIN)/deno fmt --quiet --check --line-width 100 $(WEB_SOURCES)
	cargo fmt --all --check --manifest-path simulator/Cargo.toml
	cargo clippy --quiet --all-targets $(CARGO_OPTIONS) -- --deny warnings
	@echo clang-format
	@clang-format --dry-run --Werror $(C_SOURCES)
	PYTHONPATH=. $(BIN)/python scripts/lint_firmware.py

format: packages
	@scripts/install-tools.sh lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/deno fmt --quiet --line-width 100 $(WEB_SOURCES)
	cargo fmt --all --manifest-path simulator/Cargo.toml
	@echo clang-format
	@clang-format -i $(C_SOURCES)

# The runs that are too long or too large for CI.
acceptance: setup
	@scripts/install-tools.sh test
	$(BIN)/pytest -m acceptance -s
	$(MAKE) benchmarks

benchmarks: boards .tools/rainbow/installed.stamp .tools/released/installed.stamp
	@scripts/install-tools.sh browser
	$(BIN)/pip install --quiet --no-deps --requirement benchmarks/requirements.txt
	PYTHONPATH=tests/support $(BIN)/python benchmarks/modelled_capture.py
	$(BIN)/python benchmarks/run.py

# Rewrites docs/speed.md.
tables: boards
	$(BIN)/python benchmarks/speed_page.py

# Records every experiment on the simulator, and reruns the notebooks that read them.
analysis: setup
	for script in capture/*.py; do $(BIN)/python $$script --overwrite || exit; done
	$(BIN)/jupyter nbconvert --execute --inplace --ExecutePreprocessor.record_timing=False analysis/*.ipynb

lab: setup
	$(BIN)/leaklab lab $(addprefix --ip ,$(LAB_IP)) $(addprefix --port ,$(LAB_PORT))

# Rewrites the students' notebooks from notebooks/sources.
notebooks: setup
	rm -f notebooks/[0-9]*.ipynb
	$(BIN)/leaklab lab notebooks --no-open

wheel: boards
	$(BIN)/python -m build --no-isolation

# Pins today's versions of everything that pyproject.toml asks for.
lock: tools
	scripts/lock.sh

clean:
	rm -rf $(VENV) .tools build dist *.egg-info firmware/build simulator/target leaklab/simulator/_engine*.so

tools:
	@scripts/install-tools.sh

$(VENV)/requirements.stamp: requirements.txt | tools
	@scripts/make-venv.sh $(VENV)
	@echo "Installing the pinned Python packages into $(VENV)"
	@scripts/install-packages.sh $(VENV)
	@touch $@

# The pipe only makes its two sides run at once.
$(VENV)/leaklab.stamp: requirements.txt pyproject.toml $(ENGINE_SOURCES) | tools
	@scripts/make-venv.sh $(VENV)
	@echo "Building the simulator and installing leaklab into $(VENV). This takes a few minutes"
	@$(HEAD_START) >/dev/null 2>&1 | $(PACKAGES)
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@# An editable install leaves out pyproject.toml's data file.
	@mkdir -p $(VENV)/etc/ipython/startup && cp leaklab/course/leaklab_startup.py $(VENV)/etc/ipython/startup
	@touch $@

# Rainbow needs versions that clash with ours.
.tools/rainbow/installed.stamp: benchmarks/requirements-rainbow.txt
	@scripts/make-venv.sh $(@D)
	@echo "Installing Rainbow into $(@D)"
	$(@D)/bin/pip install --quiet --requirement $<
	@touch $@

# The release that the speed goals compare with, from this repository's history.
.tools/released/installed.stamp: | setup
	@mkdir -p $(@D)/source
	git archive 955c2e1 | tar -x -C $(@D)/source
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --target $(@D)/site $(@D)/source
	@touch $@

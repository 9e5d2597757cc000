PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
VENV_VERSION := $(shell $(BIN)/python -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2> /dev/null)

.PHONY: install install-dev up test lint bench deb constraints

install: .venv/installed
install-dev: .venv/installed-dev

# Rebuild a .venv that is broken or has another Python version. PYTHON=PATH selects the interpreter.
ifneq ($(VENV_VERSION),$(PYTHON_VERSION))
.PHONY: .venv/pyvenv.cfg
endif
.venv/pyvenv.cfg:
	@python=$$(deploy/find-python.sh) && echo "Creating .venv with $$python" && "$$python" -m venv --clear .venv

.venv/installed: EXTRAS := cluster
.venv/installed-dev: EXTRAS := cluster,dev
.venv/installed .venv/installed-dev: .venv/pyvenv.cfg pyproject.toml constraints.txt
	@echo "Installing blobproc[$(EXTRAS)] into .venv. The first install takes a few minutes and about 1 GB."
	@test -x $(BIN)/pip3 || $(BIN)/python -m ensurepip > /dev/null
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt -e '.[$(EXTRAS)]'
	@# pip would compile on one core. Some libraries ship tests, and templates that do not compile.
	@$(BIN)/python -W ignore -m compileall -qq -j 0 -x /tests/ blobproc_assets .venv/lib || true
	@touch .venv/installed $@

# Flags go in ARGS: make up ARGS="--grobid-host http://localhost:8070"
up: install
	@echo "Starting blobproc. Press Ctrl-C to stop."
	@exec $(BIN)/blobproc up $(ARGS)

# conftest.py groups and orders the tests. The seed makes the order of sets repeatable.
test: install-dev
	PYTHONHASHSEED=0 $(BIN)/pytest -n 3 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: install-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install-dev
	$(BIN)/python -m benchmarks.all $(ARGS)

deb:
	deploy/debian/build.sh

# Pins every dependency. ARGS=--upgrade moves the pins. Needs uv.
constraints:
	uv pip compile --quiet --universal --python-version $(PYTHON_VERSION) --all-extras --no-annotate --no-header \
		pyproject.toml -o constraints.txt $(ARGS)

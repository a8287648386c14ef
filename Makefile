# Ray has no build for a later Python.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/.installed
TOOLS := .tools/.installed
PYTEST := PATH="$(CURDIR)/$(BIN):$(CURDIR)/.tools/bin:$$PATH" $(BIN)/pytest
CRDS := https://raw.githubusercontent.com/ray-project/kuberay/v1.7.0/ray-operator/config/crd/bases

.PHONY: run test quick lint setup ui pin crds

run: $(INSTALLED)  ## Train, score and register both models
	$(BIN)/dvc repro

test: lint $(TOOLS)  ## Lint, types and every test
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(PYTEST) --numprocesses 2 --dist loadgroup

quick: lint $(TOOLS)  ## The same, without the slow tests
	$(PYTEST) -m "not slow"

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: $(INSTALLED)  ## Only install

ui: $(INSTALLED)  ## MLflow's UI, on http://127.0.0.1:5000
	MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI= MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false \
		$(BIN)/mlflow ui --workers 1

pin:  ## Pin the versions that are now in .venv
	$(BIN)/pip freeze --exclude-editable > constraints.txt

crds:  ## Download KubeRay's schemas, which tests/infra then checks the manifests against
	curl --fail --location --create-dirs --output '.tools/kuberay/ray.io_#1.yaml' \
		'$(CRDS)/ray.io_{rayclusters,rayjobs}.yaml'

$(BIN)/pip: .python-version
	@command -v $(PYTHON) >/dev/null || { echo "$(PYTHON) is not on PATH. Install it, or give its path: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv --clear .venv

$(INSTALLED): $(BIN)/pip pyproject.toml constraints.txt
	$(BIN)/pip install --no-compile --constraint constraints.txt --editable '.[dev]'
	@# On every core, where pip would take one. Some libraries ship files that do not compile.
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' .venv/lib || true
	touch $@

# Programs that some tests need. Those tests skip without them, except in CI.
$(TOOLS): Makefile
ifneq ($(shell command -v micromamba),)
	micromamba $(if $(wildcard .tools/conda-meta),install,create) --yes --quiet --prefix "$(CURDIR)/.tools" \
		--override-channels --channel conda-forge seaweedfs=4.18 shellcheck=0.11 docker-compose=5
	touch $@
else
	@echo "No micromamba: tests will look for weed, shellcheck and docker-compose on PATH."
endif

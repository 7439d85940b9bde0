# Each target sets up what it needs, in a virtual environment of its own. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
# For `make smoke`. The oldest also tests torch, if that Python has it: on Linux, pip's build takes several GB.
OLDEST_PYTHON ?= $(PYTHON)
NEWEST_PYTHON ?= $(PYTHON)

.PHONY: demo test smoke smoke-oldest smoke-newest smoke-torch clean

demo: .venv-demo/installed
	.venv-demo/bin/python examples/cluster.py

test: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache
	.venv/bin/python -m pytest -n 2

smoke: smoke-oldest smoke-newest

smoke-oldest: VENV = $(OLDEST_PYTHON) -m venv --system-site-packages
smoke-oldest: PINS = $$(sed -nE '/^dependencies/,/^jax/s/^(    |jax = \[)"([a-z-]+)>=([0-9.]+).*/\2==\3/p' pyproject.toml)
smoke-newest: VENV = $(NEWEST_PYTHON) -m venv
smoke-oldest smoke-newest:
	$(VENV) --clear .venv-$@
	.venv-$@/bin/python -m pip install --quiet --disable-pip-version-check --no-compile ".[jax]" pytest hypothesis $(PINS)
	.venv-$@/bin/python -m pytest -o pythonpath= -p no:cacheprovider tests/test_smoke.py

# The newest torch that pip offers, laid over the usual environment. On Linux it takes about 6 GB while it runs.
smoke-torch: .venv/installed
	rm -rf .venv-$@
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile --target .venv-$@ torch
	PYTHONPATH=.venv-$@ .venv/bin/python -m pytest tests/test_smoke.py -k "torch or network"
	rm -rf .venv-$@

.venv-demo/installed: EXTRA = plot
.venv/installed: EXTRA = test
.venv-demo/installed .venv/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[$(EXTRA)]"
	touch $@

clean:
	rm -rf .venv .venv-* out

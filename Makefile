# Each target sets up what it needs, in a virtual environment of its own. Only Python 3.11+ and make are assumed.
PYTHON ?= python3

.PHONY: demo test clean

demo: .venv-demo/installed
	.venv-demo/bin/python examples/cluster.py

test: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache
	.venv/bin/python -m pytest -n 2

.venv-demo/installed: EXTRA = plot
.venv/installed: EXTRA = test
.venv-demo/installed .venv/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[$(EXTRA)]"
	touch $@

clean:
	rm -rf .venv .venv-demo out

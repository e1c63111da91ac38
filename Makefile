PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check

demo: .venv/.all
	$(BIN)/unburst demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Lint, types, tests, the demo from a wheel, and the guide on the lowest versions.
check:
	bash .ci/run

# The stamp's name is the extra to install.
.venv/.all .venv/.dev: .venv/.%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

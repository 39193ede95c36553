# Each target does its own set-up. To choose the interpreter: make test PYTHON=python3.12
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: demo test lint check
.NOTPARALLEL:

demo: .venv/.installed
	@sh .ci/ensure redis
	.venv/bin/sayso demo

test: .venv/.installed-dev
	@sh .ci/ensure redis chromium mcp
	.venv/bin/pytest -n 4 --dist loadfile

lint: .venv/.installed-dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

check: lint test

.venv/.installed: pyproject.toml
	@sh .ci/ensure venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check -e .
	@touch $@

.venv/.installed-dev: pyproject.toml
	@sh .ci/ensure venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check -e '.[dev]'
	@touch $@ .venv/.installed

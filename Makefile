PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo study test lint

demo: $(READY)
	$(BIN)/modfact compare demo --out runs/demo

study: $(READY)
	for file in experiments/study/*.yaml; do \
	  out=runs/study/$$(basename $$file .yaml); \
	  $(BIN)/modfact compare $$file --out $$out && $(BIN)/modfact report $$out || exit; \
	done

test: $(READY)
	$(BIN)/pytest -q -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(READY): pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

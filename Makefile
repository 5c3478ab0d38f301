# Needs Python 3.11 or later, and for Spark, Java 17 or later. Each target makes the environment that it uses.
PYTHON ?= python3
BIN = .venv/bin
INSTALL = pip install --quiet --disable-pip-version-check --no-deps
SMOKE = -m "spark and not slow" -k "enn or two_workers or the_augmented_table or grid_ties-kept_min_knn or title or CRLF or output_tables or same_model or alert_budget_on_later" \
	tests/sampling tests/workflows tests/tables tests/publishing tests/search/test_case_control.py

.PHONY: demo test test-quick lint test-slow test-cluster test-newest test-spark35 smoke-spark35 benchmark docs java

demo: .venv/ready
	$(BIN)/brood-spark demo --output out/demo $(ARGS)

test: java test-quick
	$(BIN)/pytest -m "spark and not slow"

# Each core has a process of its own, so more threads would only wait for each other.
test-quick: .venv/ready
	OMP_NUM_THREADS=1 $(BIN)/pytest -m "not spark and not slow" --numprocesses=auto --dist=loadfile

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: .venv/extras test-spark35
	$(BIN)/pytest -m slow

test-cluster: .venv/ready java
	$(BIN)/pytest -m slow -k standalone

# NEWEST_PYTHON names the interpreter. By default it is the newest on the PATH.
test-newest: .venv/ready
	$(BIN)/pytest -m slow tests/deployment/test_newest.py

test-spark35: .venv-spark35/ready java
	.venv-spark35/bin/pytest

smoke-spark35: .venv-spark35/ready java
	.venv-spark35/bin/pytest $(SMOKE)

benchmark: .venv/extras java
	$(BIN)/python -m benchmarks $(ARGS)

docs: .venv/ready
	$(BIN)/python -m brood_spark.core.settings.manual > docs/settings.md
	$(BIN)/python -m docs.figures

java:
	@$(PYTHON) brood_spark/engines/java.py

.venv/ready: conf/pins/spark4.txt
.venv-spark35/ready: conf/pins/spark35.txt
.venv/ready .venv-spark35/ready: conf/pins/common.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/$(INSTALL) --requirement $(filter-out %common.txt,$^) --editable .
	touch $@

.venv/extras: conf/pins/extras.txt .venv/ready
	$(BIN)/$(INSTALL) --requirement $<
	touch $@

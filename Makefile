PYTHON ?= python$(shell cat .python-version)
DEVICE ?= cuda
BIN := .venv/bin
PIP ?= $(BIN)/pip

.PHONY: demo test lint benchmark gpu-check

demo: .venv/for-demo
	$(BIN)/histobench demo

# Many tests wait for another process, so three at a time keep two cores busy.
test: .venv/installed
	$(BIN)/pytest -q -n 3 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed
	$(BIN)/pytest tests/benchmarks --benchmark-only --benchmark-columns=min,median,rounds

gpu-check: .venv/installed
	$(BIN)/python tests/gpu_check.py --device $(DEVICE)

# KEYS go to every sweep, as in `make leaderboard-tiger KEYS=dataset.root=my-copy`, and SECOND_KEYS to the second cohort.
leaderboard-%: leaderboards/%/sweeps.txt .venv/installed
	while read -r sweep; do $(BIN)/histobench run -m $$sweep out=runs/$@ $(KEYS) || exit; done < $<
	[ ! -e $(<D)/second-cohort.txt ] || $(BIN)/histobench run $$(cat $(<D)/second-cohort.txt) from_run=runs/$@ out=runs/$@ $(SECOND_KEYS)
	cd leaderboards/$* && rm -rf *-seed*/ history *.csv *.pdf *.png board.* by-*.md methods.md index.html .histobench-files
	$(BIN)/histobench board runs/$@ --export leaderboards/$*
	rm -rf leaderboards/$*/*/statistics  # they are large, and the tables do not need them
	[ ! -e $(<D)/rankings.txt ] || while read -r name score; do \
		$(BIN)/histobench board runs/$@ --score $$score --export runs/$@-by-$$name || exit; \
		cp runs/$@-by-$$name/board.md $(<D)/by-$$name.md; done < $(<D)/rankings.txt

.venv/for-demo: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) install --editable '.[demo]'
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) install --editable '.[dev]'
	touch $@ .venv/for-demo

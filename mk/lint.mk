C_FILES = $(shell find . -name '*.[ch]' -not -path './$(BUILD)/*' -not -path './.*')

.PHONY: lint lint-format lint-python lint-tidy
lint: lint-format lint-python lint-tidy

lint-format:
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)

lint-python:
	$(PYTHON) -m flake8 . pmuprobe
	$(PYTHON) -m mypy --strict tools/pmuprobe tools/generators/*.py

# This takes a second make, because later files in mk/ still add to TIDY_TARGETS.
lint-tidy:
	@$(MAKE) --no-print-directory --keep-going --output-sync -j$$(nproc) $(TIDY_TARGETS)

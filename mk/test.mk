# These build in a second make, which sees the tools that `make deps` has just installed.
BUILD_ALL = $(MAKE) --no-print-directory -s -j$$(nproc) all

.PHONY: run test
run:
	@$(BUILD_ALL)
	./pmuprobe run -o $(BUILD)/run.log $(ARGS)

test:
	@$(BUILD_ALL)
	$(PYTHON) -m pytest -q -n $$(nproc) $(ARGS)

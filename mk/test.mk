# These build in a second make, which sees the tools that `make deps` has just installed.
BUILD_ALL = $(MAKE) --no-print-directory -s -j$$(nproc) all

.PHONY: run test
run:
	@$(BUILD_ALL)
	./pmuprobe run -o $(BUILD)/run.log $(ARGS)

# Unless it is given a path in selftest/, pytest loads conftest.py too late for the closing line.
test:
	@$(BUILD_ALL)
	$(PYTHON) -m pytest -q -n $$(nproc) $(if $(filter selftest%,$(ARGS)),,selftest) $(ARGS)

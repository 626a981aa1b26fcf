# `make deps` installs the missing packages. With other goals, it installs only what those need.
OTHER_GOALS := $(filter-out deps,$(MAKECMDGOALS))
DEPS_PURPOSES := build run vm $(if $(OTHER_GOALS),$(filter test lint,$(OTHER_GOALS)),test lint) \
	$(if $(filter soak%,$(OTHER_GOALS)),test soak)

.PHONY: deps
deps:
	@sh tools/deps.sh $(DEPS_PURPOSES)
	@$(if $(filter vm,$(DEPS_PURPOSES)),PYTHONPATH=tools $(PYTHON) -m pmuprobe.emulation.linux || \
		echo "Only exec and the platforms emulated-kvm and emulated-linux need that kernel.")

# The other goals must wait for the packages, even under -j.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

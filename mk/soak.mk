# What takes too long for CI.
N := 100
# A run inside Linux takes 20 times as long as a bare one, so these do not grow with N.
N_KVM := 100
N_LINUX := 100
N_SEQUENCES := 100000
SOAK_PATH := PYTHONPATH=tools:selftest/support
SWEEP = PMUPROBE_SWEEP=1 $(PYTHON) -m pytest -q -n $$(nproc) selftest

.PHONY: soak soak-bare soak-kvm soak-linux soak-exec soak-sequences soak-sweeps
soak: soak-bare soak-kvm soak-linux soak-exec soak-sequences

soak-bare:
	@$(BUILD_ALL)
	$(SOAK_PATH) $(PYTHON) selftest/soak/soak_bare.py $(N) $(ARGS)

soak-linux:
	@$(BUILD_ALL)
	$(SOAK_PATH) $(PYTHON) selftest/soak/soak_linux.py $(N_LINUX) $(LINUX_ARGS)

soak-kvm:
	@$(BUILD_ALL)
	$(SOAK_PATH) $(PYTHON) selftest/soak/soak_kvm.py $(N_KVM) $(ARGS)

soak-sequences:
	@$(BUILD_ALL)
	$(SOAK_PATH) $(PYTHON) selftest/soak/soak_sequences.py faults 1000
	$(SOAK_PATH) $(PYTHON) selftest/soak/soak_sequences.py healthy $(N_SEQUENCES)

# This runs every test that is marked `slow`, most of which boot Linux.
soak-exec:
	@$(BUILD_ALL)
	$(SWEEP) -m slow $(ARGS)

soak-sweeps:
	@$(BUILD_ALL)
	$(SWEEP) -m 'not slow' $(ARGS)

.PHONY: mutate
mutate:
	@PYTHONPATH=tools:selftest $(PYTHON) -m mutation $(N) $(ARGS)

# This tests the last commit, and needs root or a user with subordinate ids.
SYSTEMS := trixie sid

.PHONY: soak-systems
soak-systems:
	@sh tools/deps.sh soak
	sh selftest/soak/systems/soak.sh $(BUILD)/systems $(SYSTEMS)

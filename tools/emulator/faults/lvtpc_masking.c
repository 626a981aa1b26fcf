/* KVM's two mistakes about who masks LVTPC on delivery (Linux a16eb25b09c0 and 49ff3b4aec51). */
#include "tools/emulator/model/pmu.h"

static void invert_masking(struct fault_state *self, struct delivery *delivery)
{
	delivery->masks = has(&self->pmu->spec, HAS_AMD);
}

FAULT(kvm_lvtpc_not_masked) = {
	.name = "kvm-lvtpc-not-masked",
	.summary = "Delivering a PMI leaves LVTPC unmasked on Intel",
	.hypervisor = KVM,
	.needs = HAS_INTEL | HAS_COUNTERS,
	.on.deliver = invert_masking,
};

FAULT(kvm_lvtpc_masked_on_amd) = {
	.name = "kvm-lvtpc-masked-on-amd",
	.summary = "Delivering a PMI masks LVTPC on AMD",
	.hypervisor = KVM,
	.needs = HAS_AMD,
	.on.deliver = invert_masking,
};

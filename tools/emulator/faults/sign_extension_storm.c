/* KVM 5.17 to 6.5 kept a sign-extended count 64 bits wide (Linux b29a2acd36dd). */
#include "tools/emulator/model/pmu.h"

static void mark_negative_write(struct fault_state *self, struct access *access)
{
	if (!access->write || access->reg != REG_COUNT)
		return;
	self->mark &= ~BIT(access->index);
	if (access->sign_extends && (int32_t)access->value < 0)
		self->mark |= BIT(access->index);
}

static void overflow_falsely(struct fault_state *self, enum trapped kind, struct work *work)
{
	struct pmu *pmu = self->pmu;

	(void)kind, (void)work;
	for_each_bit(index, self->mark & pmu->core.running[pmu->user]) {
		if (pmu->core.at[index].event != EVENT_INSTRUCTIONS)
			continue;
		self->mark &= ~BIT(index);
		counter_overflow(pmu, index);
	}
}

FAULT(kvm_sign_extension_pmi_storm) = {
	.name = "kvm-sign-extension-pmi-storm",
	.summary =
		"After a negative 32-bit write, the next emulated instruction looks like an overflow",
	.hypervisor = KVM,
	.needs = HAS_INTEL | HAS_COUNTERS,
	.on = {.after_access = mark_negative_write, .trapped = overflow_falsely},
};

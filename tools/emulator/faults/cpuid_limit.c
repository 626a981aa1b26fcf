/* Firmware's "Limit CPUID Maximum" option (SDM vol. 4, IA32_MISC_ENABLE). */
#include "tools/emulator/model/pmu.h"

#define IA32_MISC_ENABLE   0x1a0
#define LIMIT_CPUID_MAXVAL BIT(22)
/* fast strings, a PMU, no BTS or PEBS */
#define MISC_ENABLE_AT_RESET (BIT(0) | BIT(7) | BITS(12, 11))
#define HIGHEST_OPEN_LEAF    2
#define BASIC_LEAVES_END     0x40000000

/* `mark` is set once software has lifted the limit. */
static void hide_high_leaves(struct fault_state *self, uint32_t leaf, struct cpuid_values *values)
{
	if (self->mark)
		return;
	if (leaf == 0)
		values->eax = HIGHEST_OPEN_LEAF;
	else if (leaf > HIGHEST_OPEN_LEAF && leaf < BASIC_LEAVES_END)
		*values = (struct cpuid_values){0};
}

/* The fault answers only until the limit is lifted, and then the machine's own register does. */
static void show_limit(struct fault_state *self, struct access *access)
{
	if (access->address != IA32_MISC_ENABLE || access->rdpmc || self->mark)
		return;
	if (access->write) {
		self->mark = !(access->value & LIMIT_CPUID_MAXVAL);
		return;
	}
	access->value = MISC_ENABLE_AT_RESET | LIMIT_CPUID_MAXVAL;
	access->result = ACCESS_DONE;
}

FAULT(firmware_limits_cpuid) = {
	.name = "firmware-limits-cpuid",
	.summary = "CPUID ends at leaf 2 until bit 22 of IA32_MISC_ENABLE is cleared",
	.needs = HAS_INTEL,
	.on = {.cpuid = hide_high_leaves, .before_access = show_limit},
};

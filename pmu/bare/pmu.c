#include "pmu/bare/pmu.h"

#include "arch/x86/msr.h"
#include "arch/x86/time.h"
#include "pmu/bare/counters.h"
#include "pmu/bare/delivery.h"

/*
 * No document says how often firmware looks at its counters. So we wait this long for it, and also
 * look again after every check.
 */
#define FIRMWARE_POLL_US 500000

static PER_CPU(struct pmu, cpu_pmu);
static PER_CPU(struct boot_state, cpu_boot);

struct pmu *this_pmu(void)
{
	return this_cpu(cpu_pmu);
}

const struct pmu *pmu_of(unsigned cpu)
{
	return on_cpu(cpu_pmu, cpu);
}

const struct boot_state *this_boot(void)
{
	return this_cpu(cpu_boot);
}

static void note_fault(struct msr_fault fault)
{
	if (!this_pmu()->fault.msr)
		this_pmu()->fault = fault;
}

uint64_t pmu_read(uint32_t msr)
{
	uint64_t value;

	if (!msr_read(msr, &value))
		note_fault((struct msr_fault){.msr = msr});
	return value;
}

void pmu_write(uint32_t msr, uint64_t value)
{
	if (!msr_write(msr, value))
		note_fault((struct msr_fault){.msr = msr, .writing = true, .value = value});
}

static uint64_t microcode_revision(void)
{
	if (is_amd())
		return bits(pmu_read(IA32_BIOS_SIGN_ID), 31, 0);
	/* SDM vol. 3A, "Determining the Signature": CPUID loads the revision. */
	pmu_write(IA32_BIOS_SIGN_ID, 0);
	cpuid(LEAF_SIGNATURE, 0);
	return bits(pmu_read(IA32_BIOS_SIGN_ID), 63, 32);
}

static void save_boot_state(struct boot_state *boot, const struct capabilities *caps)
{
	for_each_bit(counter, caps->counters & GENERAL_COUNTERS)
		boot->selects[counter] = pmu_read(select_msr(counter));
	for_each_bit(counter, caps->counters)
		boot->counts[counter] = counter_read(counter);
	if (caps->fixed_count)
		boot->fixed_control = pmu_read(IA32_FIXED_CTR_CTRL);
	if (caps->global.control) {
		boot->global_control = pmu_read(caps->global.control);
		boot->global_status = pmu_read(caps->global.status);
	}
	if (caps->interface == INTERFACE_INTEL) {
		boot->misc_enable = pmu_read(IA32_MISC_ENABLE);
		boot->has_smi_count = msr_read(MSR_SMI_COUNT, &boot->smis);
	}
	boot->enabled = counters_enabled(caps->counters);
}

static void prepare_intel(struct capabilities *caps)
{
	uint64_t offered = caps->has_perf_capabilities ? pmu_read(IA32_PERF_CAPABILITIES) : 0;
	uint64_t debug = pmu_read(IA32_DEBUGCTL);

	caps->full_width_writes |= (offered & PERF_CAPABILITIES_FW_WRITE) != 0;
	caps->can_freeze_in_smm = offered & PERF_CAPABILITIES_SMM_FREEZE;
	if (debug & DEBUGCTL_FREEZE_ON_PMI)
		pmu_write(IA32_DEBUGCTL, debug & ~DEBUGCTL_FREEZE_ON_PMI);
	/*
	 * Microcode with this MSR keeps counter 3 for itself unless transactions abort. Linux also
	 * sets the bit.
	 */
	if (caps->has_tsx_force_abort)
		pmu_write(MSR_TSX_FORCE_ABORT, pmu_read(MSR_TSX_FORCE_ABORT) | TSX_FORCE_ABORT_RTM);
}

/*
 * Firmware that ran a counter at boot may start it again. While ours are stopped, this takes any
 * such counter out of `usable`, and says whether there was one.
 */
static bool yield_to_firmware(bool patiently)
{
	struct pmu *pmu = this_pmu();
	uint64_t suspects = this_boot()->enabled & pmu->usable;

	if (suspects && patiently)
		delay_us(FIRMWARE_POLL_US);

	uint64_t taken = counters_enabled(suspects);

	if (taken)
		counters_leave_to_firmware(taken);
	this_cpu(cpu_boot)->reclaimed |= taken;
	pmu->usable &= ~taken;
	return taken != 0;
}

/* The boot state is saved before the first write. */
void pmu_discover(void)
{
	struct pmu *pmu = this_pmu();

	pmu->cpu = identity_decode(cpuid);
	pmu->caps = capabilities_decode(&pmu->cpu, cpuid);
	pmu->traits = traits_beneath(&pmu->cpu);
	pmu->traits.runs_in_ring0 = true;
	pmu->traits.counts_ring0 = true;
	pmu->traits.has_fixed_vector = true;
	pmu->traits.sees_interrupts = true;
	pmu->microcode = microcode_revision();
	save_boot_state(this_cpu(cpu_boot), &pmu->caps);
	if (pmu->caps.interface == INTERFACE_INTEL)
		prepare_intel(&pmu->caps);
	pmu->usable = pmu->caps.counters;
	counters_take_over();
	yield_to_firmware(true);
}

void pmu_quiesce(void)
{
	delivery_mask();
	counters_reset();
	units_quiesce();
	delivery_close();
}

const char *pmu_interference(bool failed)
{
	return yield_to_firmware(failed) && failed ? "firmware took a counter back" : NULL;
}

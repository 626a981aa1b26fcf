#include "pmu/bare/counters.h"

#include "arch/x86/msr.h"
#include "arch/x86/user.h"
#include "pmu/bare/counted_call.h"

/* What we last wrote, which spares reading it back: in a guest each access is an exit. */
struct programming {
	uint64_t selects[MAX_COUNTERS];
	uint64_t fixed_control;
	uint64_t selected, running;
	bool refuses_empty_select;
	/* Firmware's counters, their bits in the global control, and their fields in the fixed one.
	 */
	uint64_t firmware_counters, firmware_global, firmware_fixed;
};

static PER_CPU(struct programming, programming);

static const struct capabilities *caps(void)
{
	return &this_pmu()->caps;
}

uint64_t counter_mask(unsigned counter)
{
	return MASK(is_fixed(counter) ? caps()->fixed_width : caps()->general_width);
}

uint32_t select_msr(unsigned counter)
{
	if (caps()->interface == INTERFACE_INTEL)
		return caps()->version >= 6 ? IA32_PMC_GP_CFG_A(counter) : IA32_PERFEVTSEL(counter);
	return caps()->interface == INTERFACE_AMD_LEGACY ? AMD_PERF_LEGACY_CTL(counter)
							 : AMD_PERF_CTL(counter);
}

uint32_t counter_msr(unsigned counter)
{
	if (is_fixed(counter))
		return caps()->version >= 6 ? IA32_PMC_FX_CTR(counter - FIRST_FIXED)
					    : IA32_FIXED_CTR(counter - FIRST_FIXED);
	if (caps()->interface != INTERFACE_INTEL)
		return caps()->interface == INTERFACE_AMD_LEGACY ? AMD_PERF_LEGACY_CTR(counter)
								 : AMD_PERF_CTR(counter);
	if (caps()->version >= 6)
		return IA32_PMC_GP_CTR(counter);
	return caps()->full_width_writes ? IA32_A_PMC(counter) : IA32_PMC(counter);
}

bool counter_takes_full_width(unsigned counter)
{
	return is_fixed(counter) || caps()->full_width_writes;
}

uint64_t counter_read(unsigned counter)
{
	return pmu_read(counter_msr(counter));
}

void counter_write(unsigned counter, uint64_t value)
{
	/* Bits above the width are reserved, and fault. */
	pmu_write(counter_msr(counter), value & counter_mask(counter));
}

void counter_zero(unsigned counter)
{
	counter_write(counter, 0);
}

void counter_arm(unsigned counter, uint64_t events)
{
	counter_write(counter, -events);
}

bool counter_wrapped(unsigned counter, uint64_t value)
{
	return value <= counter_mask(counter) >> 1;
}

static unsigned fixed_shift(unsigned counter)
{
	return (counter - FIRST_FIXED) * FIXED_CTRL_BITS;
}

void counter_enable(unsigned counter, bool enabled)
{
	struct programming *state = this_cpu(programming);
	uint64_t select = state->selects[counter];
	uint64_t field = select & EVTSEL_INT ? FIXED_CTRL_PMI : 0;

	if (!is_fixed(counter)) {
		pmu_write(select_msr(counter), enabled ? select | EVTSEL_EN : select);
		return;
	}
	/* A fixed counter's ring bits are its enable. */
	if (enabled)
		field |= (select & RING0 ? FIXED_CTRL_OS : 0) |
			 (select & RING3 ? FIXED_CTRL_USR : 0);
	if (select & EVTSEL_ADAPTIVE)
		field |= FIXED_CTRL_ADAPTIVE;
	state->fixed_control &=
		~((MASK(FIXED_CTRL_BITS) | FIXED_CTRL_ADAPTIVE) << fixed_shift(counter));
	state->fixed_control |= field << fixed_shift(counter);

	uint64_t theirs =
		state->firmware_fixed ? pmu_read(IA32_FIXED_CTR_CTRL) & state->firmware_fixed : 0;

	pmu_write(IA32_FIXED_CTR_CTRL, state->fixed_control | theirs);
}

uint64_t fixed_field(uint64_t fixed_control, unsigned counter)
{
	return fixed_control >> fixed_shift(counter) & MASK(FIXED_CTRL_BITS);
}

uint64_t counter_control(unsigned counter)
{
	if (is_fixed(counter))
		return fixed_field(pmu_read(IA32_FIXED_CTR_CTRL), counter);
	return pmu_read(select_msr(counter));
}

uint64_t counters_enabled(uint64_t counters)
{
	uint64_t fixed_control = counters & FIXED_COUNTERS ? pmu_read(IA32_FIXED_CTR_CTRL) : 0;
	uint64_t enabled = 0;

	for_each_bit(counter, counters) {
		if (is_fixed(counter)
			    ? fixed_field(fixed_control, counter) & (FIXED_CTRL_OS | FIXED_CTRL_USR)
			    : pmu_read(select_msr(counter)) & EVTSEL_EN)
			enabled |= BIT(counter);
	}
	return enabled;
}

void counter_select_raw(unsigned counter, uint64_t select)
{
	struct programming *state = this_cpu(programming);

	state->selects[counter] = select & ~EVTSEL_EN;
	state->selected |= BIT(counter);
	counter_enable(counter, caps()->global.control != 0);
}

uint64_t global_control_for(uint64_t counters)
{
	return counters | this_cpu(programming)->firmware_global;
}

void counters_start(uint64_t counters)
{
	this_cpu(programming)->running = counters;
	if (caps()->global.control) {
		pmu_write(caps()->global.control, global_control_for(counters));
		return;
	}
	for_each_bit(counter, counters)
		counter_enable(counter, true);
}

void counters_stop(void)
{
	struct programming *state = this_cpu(programming);
	uint64_t running = state->running;

	state->running = 0;
	if (caps()->global.control) {
		pmu_write(caps()->global.control, global_control_for(0));
		return;
	}
	for_each_bit(counter, running)
		counter_enable(counter, false);
}

void counters_run(uint64_t counters, uint64_t ring, workload_function work, uint64_t a, uint64_t b)
{
	struct start_stop start_stop = {caps()->global.control, global_control_for(counters),
					global_control_for(0)};
	bool one_by_one = !start_stop.msr;

	/* With no global control, the first counter starts and stops the run, and the others start
	 * around it. */
	if (one_by_one) {
		unsigned first = first_counter(counters);
		uint64_t select = this_cpu(programming)->selects[first];

		start_stop = (struct start_stop){select_msr(first), select | EVTSEL_EN, select};
		counters_start(counters & ~BIT(first));
	}
	if (ring == RING3)
		counted_call(&start_stop, (uintptr_t)work, a, b, (uintptr_t)user_call);
	else
		counted_call(&start_stop, a, b, 0, (uintptr_t)work);
	if (one_by_one)
		counters_stop();
}

uint64_t status_read(void)
{
	uint64_t status = caps()->global.status ? pmu_read(caps()->global.status) : 0;

	return status & ~this_cpu(programming)->firmware_counters;
}

void status_clear(uint64_t status)
{
	bool must_enable =
		!this_cpu(programming)->running && erratum(ERRATUM_STATUS_CLEARS_ONLY_ENABLED);

	/* Early Zen 4 microcode sets reserved bits, which Linux takes care not to write back. */
	if (is_amd())
		status &= caps()->counters | AMD_STATUS_LBR_FREEZE;
	if (!status || !caps()->global.status_reset)
		return;
	if (must_enable)
		counters_start(caps()->counters);
	pmu_write(caps()->global.status_reset, status);
	if (must_enable)
		counters_stop();
}

/* Without these dummy events, a counter may miscount the next event that it is given. */
static void flush_nehalem_counters(void)
{
	static const uint64_t selects[] = {0x4300b5, 0x4300d2, 0x4300b1, 0x4300b1};
	uint64_t counters = MASK(ARRAY_SIZE(selects)) & this_pmu()->usable;

	for_each_bit(counter, counters) {
		counter_select_raw(counter, selects[counter]);
		counter_write(counter, 0);
	}
	counters_start(counters);
	counters_stop();
}

/*
 * An empty select tells firmware that the counter is free. Xen with vpmu=arch or vpmu=ipc refuses
 * that, as it does any event that is not on its list. There the event stays and only the enables
 * are cleared, which is all that Linux ever does.
 */
static void deselect(unsigned counter)
{
	struct programming *state = this_cpu(programming);

	state->selects[counter] = 0;
	if (is_fixed(counter)) {
		counter_enable(counter, false);
		return;
	}
	if (!state->refuses_empty_select && msr_write(select_msr(counter), 0))
		return;

	uint64_t select;

	/* A select that cannot even be read is missing, so the next one may still accept 0. */
	if (!msr_read(select_msr(counter), &select))
		return;
	state->refuses_empty_select = true;
	if (select & (EVTSEL_EN | EVTSEL_INT))
		pmu_write(select_msr(counter), select & ~(EVTSEL_EN | EVTSEL_INT));
}

void counters_reset(void)
{
	struct programming *state = this_cpu(programming);

	if (!state->selected)
		return;
	counters_stop();
	/*
	 * A guest's model number may not be the host's, and the host's driver works around the
	 * erratum.
	 */
	if (erratum(ERRATUM_NEHALEM_RESET) && !traits()->shares_cpu)
		flush_nehalem_counters();
	for_each_bit(counter, state->selected)
		deselect(counter);
	state->selected = 0;
	status_clear(status_read());
}

void counters_take_over(void)
{
	this_cpu(programming)->selected = caps()->counters;
	counters_reset();
}

void counters_leave_to_firmware(uint64_t counters)
{
	struct programming *state = this_cpu(programming);

	state->firmware_counters |= counters;
	for_each_bit(counter, counters & FIXED_COUNTERS)
		state->firmware_fixed |= MASK(FIXED_CTRL_BITS) << fixed_shift(counter);
	if (!caps()->global.control)
		return;
	/* Firmware may rely on a bit that it set only once, and that we have since cleared. */
	state->firmware_global |=
		counters & (pmu_read(caps()->global.control) | this_boot()->global_control);
	counters_stop();
}

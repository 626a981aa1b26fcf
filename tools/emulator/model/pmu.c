/* Hands what the guest did to the units and the faults. */
#include "tools/emulator/model/pmu.h"

void pmu_reset(struct pmu *pmu, const struct fault_choice *choice)
{
	if (!pmu->board->first_cpu)
		pmu->board->first_cpu = pmu;
	pmu->cycle_rate = NOMINAL_CYCLE_RATE;
	counters_reset(pmu);
	faults_activate(pmu, choice);
	CALL_FAULTS(pmu, reset);
	counters_reprogram(pmu);
}

void pmu_edit_cpuid(struct pmu *pmu, uint32_t leaf, struct cpuid_values *values)
{
	CALL_FAULTS(pmu, cpuid, leaf, values);
}

static bool decode(const struct pmu *pmu, struct access *access)
{
	return has(&pmu->spec, HAS_AMD) ? amd_decode(pmu, access) : intel_decode(pmu, access);
}

static void perform(struct pmu *pmu, struct access *access)
{
	access->result = ACCESS_DONE;
	if (has(&pmu->spec, HAS_AMD))
		amd_access(pmu, access);
	else
		intel_access(pmu, access);
}

void pmu_access(struct pmu *pmu, struct access *access)
{
	if (!decode(pmu, access))
		access->reg = REG_NONE;
	CALL_FAULTS(pmu, before_access, access);
	if (access->unprivileged)
		access->result = ACCESS_FAULTS;
	if (access->result != ACCESS_OPEN || access->reg == REG_NONE)
		return;
	perform(pmu, access);
	if (access->result == ACCESS_DONE)
		CALL_FAULTS(pmu, after_access, access);
}

void pmu_horizon(struct pmu *pmu, bool user, struct work *limit)
{
	for (unsigned kind = 0; kind < WORK_KINDS; kind++)
		limit->of[kind] = NEVER;
	limit->of[EVENT_TICKS] = pmu->core.next_pmi - pmu->now;
	limit->of[EVENT_INSTRUCTIONS] = pmu->faults.next_alarm - pmu->instructions;
	counters_horizon(pmu, user, limit);
}

bool pmu_needs_outcomes(const struct pmu *pmu)
{
	for_each_bit(index, pmu->core.running[false] | pmu->core.running[true])
		if (pmu->core.at[index].event == EVENT_TAKEN)
			return true;
	return false;
}

static void settle(struct pmu *pmu)
{
	if (pmu->core.next_pmi <= pmu->now)
		pmi_deliver_due(pmu);
}

void pmu_retire(struct pmu *pmu, bool user, const struct work *work)
{
	uint64_t ticks = work->of[EVENT_TICKS];
	uint64_t scaled = ticks * pmu->cycle_rate + pmu->cycle_fraction;
	uint64_t cycles = scaled / CYCLE_SCALE;

	pmu->cycle_fraction = scaled % CYCLE_SCALE;
	pmu->user = user;
	pmu->now += ticks;
	pmu->busy_ticks += ticks;
	pmu->cycles += cycles;
	pmu->instructions += work->of[EVENT_INSTRUCTIONS];
	pmu->board->instructions += work->of[EVENT_INSTRUCTIONS];
	counters_count(pmu, user, work, cycles);
	CALL_FAULTS(pmu, retired, work);
	if (pmu->faults.next_alarm <= pmu->instructions)
		faults_ring_alarms(pmu);
	settle(pmu);
}

void pmu_instruction_trapped(struct pmu *pmu, bool user, enum trapped kind, struct work *work)
{
	pmu->user = user;
	CALL_FAULTS(pmu, trapped, kind, work);
}

bool pmu_ignores_startup(struct pmu *pmu)
{
	bool ignored = false;

	CALL_FAULTS(pmu, startup_ipi, &ignored);
	return ignored;
}

void pmu_interrupt_taken(struct pmu *pmu, bool from_user)
{
	counters_add_event(pmu, from_user, EVENT_INTERRUPTS, 1);
	CALL_FAULTS(pmu, interrupt, from_user);
	settle(pmu);
}

void pmu_iret_done(struct pmu *pmu, bool to_user)
{
	CALL_FAULTS(pmu, iret, to_user);
	settle(pmu);
}

void pmu_lvtpc_unmasked(struct pmu *pmu)
{
	CALL_FAULTS(pmu, unmask);
	settle(pmu);
}

uint64_t pmu_next_wakeup(const struct pmu *pmu)
{
	return pmu->core.next_pmi;
}

void pmu_idle(struct pmu *pmu, uint64_t ticks)
{
	pmu->now += ticks;
	settle(pmu);
}

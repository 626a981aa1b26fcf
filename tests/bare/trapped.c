#include "tests/bare/trapped.h"

#include "arch/x86/msr.h"
#include "harness/known_count.h"
#include "pmu/bare/counters.h"
#include "pmu/bare/forced_emulation.h"

uint64_t work_trapped_cpuid(uint64_t iterations, uint64_t leaf);
uint64_t work_trapped_rdmsr(uint64_t iterations, uint64_t unused);
uint64_t work_trapped_wrmsr(uint64_t iterations, uint64_t pat);
uint64_t work_trapped_rdpmc(uint64_t iterations, uint64_t index);
uint64_t work_trapped_forced_nop(uint64_t iterations, uint64_t unused);
uint64_t work_trapped_forced_jump(uint64_t iterations, uint64_t unused);

const struct workload trapped_workloads[TRAPPED_KINDS] = {
	{"cpuid", work_trapped_cpuid, TRAPPED_INSTRUCTIONS, 1, 1},
	{"rdmsr", work_trapped_rdmsr, TRAPPED_INSTRUCTIONS, 1, 1},
	{"wrmsr", work_trapped_wrmsr, TRAPPED_INSTRUCTIONS, 1, 1},
	{"rdpmc", work_trapped_rdpmc, TRAPPED_INSTRUCTIONS, 1, 1},
	{"forced_nop", work_trapped_forced_nop, TRAPPED_INSTRUCTIONS, 1, 1},
	{"forced_jump", work_trapped_forced_jump, TRAPPED_INSTRUCTIONS, 2, 1},
};

static bool iret_adds_branches(void)
{
	struct counting counting = counting_of(EVENT_BRANCHES, &workload_iret, IRETS);

	counting.most = known_events(&counting);
	return counters_for(EVENT_BRANCHES) && count_excess(counting) >= IRETS / 2;
}

bool exits_overcount(void)
{
	return traits()->shares_cpu && !is_amd() &&
	       (runs_on(UARCH_LATER_ATOMS) || iret_excess() >= IRETS / 2 || iret_adds_branches());
}

uint64_t trapped_kinds(void)
{
	return MASK(forced_emulation_is_offered() ? TRAPPED_KINDS : TRAPPED_FORCED_NOP);
}

/* The WRMSR writes IA32_PAT's own value back, which changes nothing. */
uint64_t trapped_argument(enum trapped_kind kind)
{
	if (kind == TRAPPED_RDPMC)
		return rdpmc_index(first_counter(this_pmu()->usable));
	return kind == TRAPPED_WRMSR ? pmu_read(MSR_IA32_PAT) : 0;
}

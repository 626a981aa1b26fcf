/* Branches that KVM emulates. Only its prefix for tests makes it do so at will. */
#include "harness/known_count.h"
#include "pmu/bare/forced_emulation.h"

#define ITERATIONS 12
#define EXITS	   (ITERATIONS * FORCED_PER_ITERATION)

static int64_t branches_of(const struct workload *workload)
{
	return count_events(counting_of(EVENT_BRANCHES, workload, ITERATIONS)).events;
}

/*
 * The real counter never sees a branch that KVM emulates, so KVM has to add it, as it does since
 * Linux 5.17. An exit may bring branches of its own, such as AMD's VMRUN. So the control is the
 * same loop with as many exits, on its other instructions: both must count alike.
 */
static void count_forced_branches(struct check *check)
{
	if (!forced_emulation_is_offered()) {
		skip(check, "not a guest of KVM with force_emulation_prefix=1");
		return;
	}

	int64_t control = branches_of(&workload_forced_others);
	int64_t missing = control - branches_of(&workload_forced_branches);

	record(check, "exits=%d branches_counted=%d ~missing=%ld", EXITS, missing < EXITS / 2,
	       missing);
	if (control < EXITS)
		inconclusive(check, "even the branches that are not emulated are missing");
	else if (missing >= EXITS / 2)
		finding(check, "emulated-instructions-not-counted",
			"exits=%d ~missing_branches=%ld", EXITS, missing);
}
OBSERVATION(count_forced_branches, counting, NEEDS_BRANCHES | NEEDS_NO_DROPS,
	    "Whether KVM counts the branches that it emulates");

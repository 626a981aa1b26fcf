#include "tests/bare/quiet.h"

#include "arch/x86/guard.h"
#include "arch/x86/time.h"

/*
 * This allows for the work around each sleep. If that takes longer, the last sleeps are merely
 * shallow.
 */
#define WORK_PER_SLEEP_US 500

bool run_while_others_sleep(struct check *check, unsigned cores, unsigned sleeps,
			    void (*experiment)(void *context), void *context)
{
	bool takes_part = leads_one_of_first_cores(cores);

	if (!meet_other_cpus(check))
		return false;

	uint64_t end = deadline_in_us((uint64_t)sleeps * (SLEEP_US + WORK_PER_SLEEP_US));

	if (takes_part)
		experiment(context);
	idle_until(end);
	guard_rearm();
	return takes_part;
}

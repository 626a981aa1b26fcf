/* Whether all twelve bits of an AMD event number reach the counter. */
#include "harness/raw_count.h"

#define ITERATIONS  10000
#define EVENT_BIT_8 BIT(32)
/* Two runs of one event differ by what interrupts add, which is far less than one part in 16. */
#define ALIKE_WITHIN 16

enum likeness {
	DIFFERENT,
	ALIKE,
	NOT_COUNTED,
	REFUSED,
};

static enum likeness with_bit_8(struct check *check, enum event event, unsigned each_iteration)
{
	struct raw_count count = {
		.counter = first_counter(counters_for(event)),
		.select = this_pmu()->caps.events[event].code,
		.work = work_loop,
		.iterations = ITERATIONS,
		.least = (int64_t)each_iteration * ITERATIONS,
		.most = INT64_MAX,
	};

	subject(check, "event=%s", event_name(event));

	int64_t plain = count_raw(check, count);

	if (plain < count.least)
		return NOT_COUNTED;
	count.select |= EVENT_BIT_8;
	count.least = 0;

	int64_t extended = count_raw(check, count);
	bool alike = extended >= plain - plain / ALIKE_WITHIN &&
		     extended <= plain + plain / ALIKE_WITHIN;

	if (extended == COUNT_REFUSED)
		return REFUSED;
	record(check, "select=%#lx same_event=%d", count.select, alike);
	return alike ? ALIKE : DIFFERENT;
}

/*
 * A hypervisor that keeps a select in 32 bits, as KVM did before commit b8bfee85f130, gives a guest
 * event 0xc2 for 0x1c2. count_extended_event requires the difference where AMD documents both
 * events, which is from Zen 4 on. Earlier cores have no documented pair with known counts, so this
 * only looks: if 0x1c0 counts the loop's instructions and 0x1c2 its branches too, bit 8 has gone
 * missing.
 */
static void count_event_bit_8(struct check *check)
{
	if (runs_on(UARCH(K8))) {
		skip(check, "event numbers have 8 bits before family 10h");
		return;
	}

	enum likeness instructions =
		with_bit_8(check, EVENT_INSTRUCTIONS, workload_loop.instructions);
	enum likeness branches = with_bit_8(check, EVENT_BRANCHES, workload_loop.branches);

	subject(check, "%s", "");
	if (instructions == NOT_COUNTED || branches == NOT_COUNTED)
		inconclusive(check, "the loop is not counted in full even without the bit");
	else if (instructions == REFUSED || branches == REFUSED)
		inconclusive(check, "a select with the bit is refused");
	else if (instructions == ALIKE && branches == ALIKE && is_guest())
		finding(check, "kvm-event-high-bits-dropped", "asked=0x1c2 counted=0xc2");
}
OBSERVATION(count_event_bit_8, counting, NEEDS_AMD | NEEDS_INSTRUCTIONS | NEEDS_BRANCHES,
	    "Whether AMD's events 0x1c0 and 0x1c2 count the same as 0xc0 and 0xc2");

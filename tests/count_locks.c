/* Zen's speculation past locked instructions, which makes a healthy counter count more. */
#include "harness/known_count.h"

#define FEW_LOCKS  8
#define MANY_LOCKS 128

/*
 * Zen runs on past a locked instruction, and what it must then undo stays counted. Counts of code
 * with contended locks are a little high at random, which breaks rr's replay. One CPU cannot
 * provoke that, so the excess may be 0; like rr, we take the event of speculative locks as the
 * sign.
 */
static void overcount_locks(struct check *check)
{
	struct counting locks = counting_of(EVENT_SPECULATIVE_LOCKS, &workload_locked, FEW_LOCKS);
	struct counting plain = counting_of(EVENT_SPECULATIVE_LOCKS, &workload_loop, FEW_LOCKS);
	struct counting retired = counting_of(EVENT_INSTRUCTIONS, &workload_locked, MANY_LOCKS);
	int64_t speculated = count_events(locks).events;
	/*
	 * Before Zen the event code may mean something else, which the plain loop would count too.
	 */
	bool only_locks = speculated > 0 && count_events(plain).events == 0;
	int64_t excess = count_excess(retired);

	record(check, "locks=%d ~speculated=%ld", FEW_LOCKS, speculated);
	record(check, "locks=%d ~excess=%ld", MANY_LOCKS, excess);
	if (only_locks)
		finding(check, "zen-speclockmap-overcount", "locks=%d ~speculated=%ld ~excess=%ld",
			FEW_LOCKS, speculated, excess);
}
OBSERVATION(overcount_locks, counting, NEEDS_EXACT_COUNTS | NEEDS_AMD,
	    "Whether the core speculates past locked instructions, and what that adds");

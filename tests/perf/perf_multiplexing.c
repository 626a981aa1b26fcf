/* More events than counters, as a plain `perf stat` asks for on most CPUs. */
#include <unistd.h>

#include "harness/check.h"
#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"

#define WORK_STEP 2000000
/*
 * These steps take tens of milliseconds even at the highest IPC. Linux rotates the events at every
 * tick, which is at most 10 ms.
 */
#define MOST_STEPS 250
/* A turn this long cannot have passed in system calls and interrupts alone. */
#define WHOLE_TURN_NS 10000000

struct turns {
	unsigned waiting; /* This many events have counted nothing yet. */
	unsigned silent;  /* This many of those have had a counter for a whole turn. */
	uint64_t most;
};

static struct turns read_turns(const int *files, unsigned events)
{
	struct turns turns = {0};

	for (unsigned i = 0; i < events; i++) {
		struct {
			uint64_t count, time_running;
		} value = {0};

		if (read(files[i], &value, sizeof(value)) <= 0 || !value.count) {
			turns.waiting++;
			turns.silent += value.time_running >= WHOLE_TURN_NS;
		}
		turns.most = MAX(turns.most, value.count);
	}
	return turns;
}

/*
 * Linux rotates the events over the counters from a timer, stopping, reading and reloading each. So
 * every event must come to count, and none can count much more than the whole work.
 */
static void perf_multiplexing(struct check *check)
{
	struct perf_event_attr event =
		core_event(this_pmu()->caps.events[EVENT_INSTRUCTIONS].code | RING3);
	unsigned wanted = count_bits(counters_for(EVENT_INSTRUCTIONS)) + 1;
	int files[MAX_COUNTERS + 1];
	unsigned events = 0;
	int64_t work = 0;
	struct turns turns;

	if (this_pmu()->withdrawn) {
		skip(check, "Linux would put events on counters that do not count");
		return;
	}
	event.pinned = 0;
	event.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	for (; events < wanted; events++) {
		files[events] = perf_open(&event, false, this_perf()->cpu, -1);
		if (!perf_allowed(MAX(-files[events], 0), "an event"))
			break;
	}
	do {
		work_exactly(WORK_STEP, 0);
		work += WORK_STEP;
		turns = read_turns(files, events);
	} while (turns.waiting && work < (int64_t)MOST_STEPS * WORK_STEP);
	while (events)
		close(files[--events]);

	record(check, "events=%u ~instructions=%ld ~most=%lu ~waiting=%u", wanted, work, turns.most,
	       turns.waiting);
	expect_at_most(check, "the highest count", (int64_t)turns.most, work + work / 2);
	if (!traits()->may_lack_a_counter)
		expect_eq(check, "events that counted nothing in their turn", turns.silent, 0);
	if (turns.waiting)
		inconclusive(check, "not every event had its turn");
}
REQUIREMENT(perf_multiplexing, counting, NEEDS_INSTRUCTIONS,
	    "With more events than counters, each counts in its turn", "Linux, perf_event_open(2)");

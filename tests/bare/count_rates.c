/* Whether each clock counts its own clock, and not another. */
#include "arch/x86/time.h"
#include "arch/x86/user.h"
#include "harness/check.h"
#include "lib/number.h"
#include "pmu/bare/counters.h"

#define LAPS 400
/*
 * Two counts of one clock differ by the way into ring 3 and out: far less than one part in this
 * many.
 */
#define ALIKE_WITHIN 8
/* A hypervisor may scale the TSC to that of another host. */
#define MOST_SCALING 4
/* The TSC is no slower than a sixth of the fastest core; a bus clock or a crystal is. */
#define MOST_TURBO 6

struct readings {
	uint64_t tsc, subject, other;
};

/* A string instruction takes many cycles, so that no count of instructions passes for a clock. */
static uint64_t timed_work(uint64_t laps, uint64_t buffer)
{
	uint64_t start = tsc_read();

	while (laps--) {
		uint64_t source = buffer;
		uint64_t bytes = MIXED_BUFFER_SIZE;

		__asm__ volatile("rep lodsb" : "+S"(source), "+c"(bytes) : : "rax", "memory");
	}
	return tsc_read() - start;
}

static struct readings run_pair(unsigned counter, enum event event, unsigned other,
				enum event other_event)
{
	struct readings seen;

	counter_select(counter, event, RING3);
	counter_select(other, other_event, RING3);
	counter_zero(counter);
	counter_zero(other);
	counters_start(BIT(counter) | BIT(other));
	seen.tsc = user_call(timed_work, LAPS, (uintptr_t)this_pmu()->mixed_buffer);
	counters_stop();
	seen.subject = counter_read(counter);
	seen.other = counter_read(other);
	counters_reset();
	return seen;
}

static bool are_within(uint64_t a, uint64_t b, unsigned part)
{
	return a >= b - b / part && a <= b + b / part;
}

/* Whether the brand string, as in "@ 3.40GHz", has the rate of the TSC. */
static bool tsc_fits_brand(void)
{
	const char *rate = strstr(this_pmu()->cpu.brand, "@ ");
	uint64_t hundredths = 0;

	for (; rate && *rate; rate++)
		if (digit_value(*rate) < 10)
			hundredths = 10 * hundredths + digit_value(*rate);
	return are_within(tsc_khz(), hundredths * 10000, 64);
}

/* In a guest, the TSC is trusted only against a count that looks just like core cycles. */
static uint64_t most_reference(struct readings seen)
{
	bool is_close =
		!is_guest() || (tsc_fits_brand() && are_within(seen.subject, seen.other, 64));

	return is_close ? seen.tsc + seen.tsc / ALIKE_WITHIN : seen.tsc * MOST_SCALING;
}

/* Throttling and a host's own work stop the core's cycles too, while the TSC runs on. */
static uint64_t least_reference(unsigned counter, struct readings seen)
{
	return is_fixed(counter) ? MIN(seen.tsc / MOST_SCALING, seen.other / MOST_TURBO) : 0;
}

/* A counter that stands still is left for other checks to report. */
static bool both_count(struct readings seen)
{
	return seen.subject && seen.other;
}

static void judge_reference(struct check *check, unsigned counter, unsigned for_cycles)
{
	struct readings seen;

	do
		seen = run_pair(counter, EVENT_REFERENCE_CYCLES, for_cycles, EVENT_CYCLES);
	while (retry(check,
		     !both_count(seen) || seen.subject < least_reference(counter, seen) ||
			     seen.subject > most_reference(seen),
		     2 * ATTEMPTS));
	subject(check, "counter=%s event=reference_cycles", counter_name(counter));
	record(check, "near_tsc=%d ~tsc=%lu ~counted=%lu", seen.subject >= seen.other / MOST_TURBO,
	       seen.tsc, seen.subject);
	if (both_count(seen))
		expect_range(check, "reference cycles", seen.subject,
			     least_reference(counter, seen), most_reference(seen));
}

static void judge_against_general(struct check *check, enum event event)
{
	unsigned fixed = first_counter(counters_for(event) & FIXED_COUNTERS);
	unsigned general = first_counter(counters_for(event) & GENERAL_COUNTERS);
	struct readings seen;

	if (fixed == NO_COUNTER || general == NO_COUNTER)
		return;
	do
		seen = run_pair(fixed, event, general, event);
	while (retry(check, !are_within(seen.subject, seen.other, ALIKE_WITHIN), 2 * ATTEMPTS));
	subject(check, "counter=%s event=%s", counter_name(fixed), event_name(event));
	record(check, "~general=%lu ~counted=%lu", seen.other, seen.subject);
	if (both_count(seen))
		expect_range(check, "count beside a general counter", seen.subject,
			     seen.other - seen.other / ALIKE_WITHIN,
			     seen.other + seen.other / ALIKE_WITHIN);
}

/*
 * SDM: fixed counters 1 and 3 count the architectural events of cycles and slots, and fixed counter
 * 2 counts at the rate of the TSC. The architectural event of reference cycles has that rate, or a
 * bus clock's or a crystal's, which are slower. KVM names an event of the host's for each fixed
 * counter, and perf calls the architectural one bus-cycles, so the two are easily confused.
 */
static void count_clock_rates(struct check *check)
{
	uint64_t reference = counters_for(EVENT_REFERENCE_CYCLES);

	if (this_pmu()->cpu.vendor != VENDOR_INTEL) {
		skip(check, "only Intel promises these rates");
		return;
	}
	judge_against_general(check, EVENT_CYCLES);
	judge_against_general(check, EVENT_SLOTS);
	for_each_bit(counter, reference & (BIT(first_counter(reference)) | FIXED_COUNTERS)) {
		unsigned for_cycles = first_counter(counters_for(EVENT_CYCLES) & ~BIT(counter));

		if (for_cycles != NO_COUNTER)
			judge_reference(check, counter, for_cycles);
	}
	if (!check->expectations)
		skip(check, "no two counters of a clock count");
}
REQUIREMENT(
	count_clock_rates, counting, NEEDS_CYCLES | NEEDS_INTEL_INTERFACE,
	"Fixed counters count the same clocks as their events, and reference cycles go with the TSC",
	"SDM, Fixed-Function Performance Counters; Intel's event lists, CPU_CLK_UNHALTED.REF_TSC");

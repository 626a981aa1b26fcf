/* What makes a healthy counter count more than the instructions that were run. */
#include "arch/x86/apic.h"
#include "arch/x86/guard.h"
#include "arch/x86/user.h"
#include "harness/known_count.h"
#include "pmu/bare/counters.h"
#include "pmu/bare/delivery.h"

#define INTERRUPTS 12
#define TIMER_US   20
#define CHUNK	   100000
#define MAX_CHUNKS 5000

/* Where VM exits are very slow, each interrupt may be due before the last one has returned. */
#define MAX_INTERRUPTS (100 * INTERRUPTS)

static PER_CPU(volatile unsigned, interrupts_in_ring3);
static PER_CPU(unsigned, interrupts_in_all);

static void on_timer(struct trap_frame *frame)
{
	*this_cpu(interrupts_in_ring3) += (frame->cs & SELECTOR_RPL) != 0;
	apic_eoi();
	if (++*this_cpu(interrupts_in_all) < MAX_INTERRUPTS &&
	    *this_cpu(interrupts_in_ring3) < INTERRUPTS)
		apic_timer_start(VECTOR_TIMER, TIMER_US, false);
}

/* Returns INT64_MAX if the interrupts did not come. */
static int64_t excess_under_timer(unsigned counter)
{
	uint64_t chunks = 0;

	*this_cpu(interrupts_in_ring3) = 0;
	*this_cpu(interrupts_in_all) = 0;
	set_handler(VECTOR_TIMER, on_timer);
	counter_write(counter, 0);
	counters_start(BIT(counter));
	apic_timer_start(VECTOR_TIMER, TIMER_US, false);
	for (; *this_cpu(interrupts_in_ring3) < INTERRUPTS && chunks < MAX_CHUNKS; chunks++)
		user_call(work_exactly, CHUNK, 0);
	counters_stop();
	set_handler(VECTOR_TIMER, NULL);
	guard_rearm();
	if (*this_cpu(interrupts_in_ring3) < INTERRUPTS)
		return INT64_MAX;
	return (int64_t)(counter_read(counter) - chunks * (CHUNK + this_pmu()->ring3_overhead));
}

/*
 * Most cores count one more instruction for each interrupt that ring 3 takes, so a count that
 * should be exact grows with the time that it ran. We interrupt work of known length a dozen times.
 * The timer is the source, since some hypervisors add an event of their own to each PMI.
 */
static void overcount_interrupts(struct check *check)
{
	unsigned counter = instruction_counter();
	int64_t least = INT64_MAX;

	counter_select(counter, EVENT_INSTRUCTIONS, RING3);
	for (unsigned round = 0; round < by_effort(3, 5, 32) && least > 0; round++) {
		int64_t excess = excess_under_timer(counter);

		least = MIN(least, excess);
	}
	if (least == INT64_MAX) {
		inconclusive(check, "the timer did not interrupt ring 3");
		return;
	}
	record(check, "interrupts=%d ~excess=%ld", INTERRUPTS, least);
	if (least >= INTERRUPTS / 2)
		finding(check, "interrupt-adds-one-instruction", "interrupts=%d ~excess=%ld",
			INTERRUPTS, least);
}
OBSERVATION(overcount_interrupts, counting, NEEDS_EXACT_COUNTS,
	    "The instructions that each interrupt adds to a ring-3 count");

/*
 * Some Atom cores count a far transfer, such as IRET or VM entry, as more than one instruction
 * (erratum SRF7). A loop of IRETs then counts one too many in each iteration.
 */
static void overcount_iret(struct check *check)
{
	bool enabled = irq_save();
	int64_t excess = iret_excess();

	irq_restore(enabled);
	record(check, "irets=%d ~excess=%ld", IRETS, excess);
	if (excess >= IRETS / 2 && !is_amd()) {
		finding(check, "atom-far-transfer-overcount", "irets=%d ~excess=%ld", IRETS,
			excess);
		excused_by(check, ERRATUM_IRET_OVERCOUNT);
	}
}
OBSERVATION(overcount_iret, counting, NEEDS_EXACT_COUNTS, "The instructions that each IRET adds");

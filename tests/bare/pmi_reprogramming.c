/* Overflows that follow a change to a counter, which a hypervisor must carry over to a real one. */
#include "arch/x86/user.h"
#include "harness/check.h"
#include "pmu/bare/trial.h"

#define BEFORE_WRITE ROOMY_PERIOD
/* The PMI of a moved overflow has its skid too. A longer skid than this is left to the retries. */
#define USUAL_SKID   (BEFORE_WRITE / 4)
#define SHORT_PERIOD 1000
/* This is not 0, since some cores interrupt for as long as a counter holds 0. */
#define FAR_FROM_WRAP 1
#define NO_PMI	      (-1)

struct rewrite {
	int64_t counted; /* the count before the write */
	int64_t at_pmi;	 /* what the first handler read, or NO_PMI */
};

static void note_count(struct trial *trial)
{
	struct rewrite *rewrite = trial->context;

	if (trial->interrupts == 1)
		rewrite->at_pmi = (int64_t)counter_read(first_counter(trial->counters));
}

static struct rewrite rewrite_while_running(unsigned counter, int64_t value)
{
	struct rewrite rewrite = {.at_pmi = NO_PMI};
	struct trial trial = {.counters = BIT(counter),
			      .period = 4UL * BEFORE_WRITE,
			      .on_entry = note_count,
			      .context = &rewrite};

	counter_write(counter, FAR_FROM_WRAP);
	counter_select(counter, EVENT_INSTRUCTIONS, RING3 | EVTSEL_INT);
	trial_open(&trial);
	counters_start(trial.counters);
	user_call(work_exactly, BEFORE_WRITE, 0);
	rewrite.counted = (int64_t)counter_read(counter) - FAR_FROM_WRAP;
	counter_write(counter, value);
	user_call(work_exactly, SHORT_PERIOD + BEFORE_WRITE + USUAL_SKID, 0);
	trial_close();
	return rewrite;
}

static bool came_on_time(struct rewrite rewrite)
{
	return rewrite.at_pmi != NO_PMI && rewrite.at_pmi < BEFORE_WRITE;
}

static bool came_at_old_count(struct rewrite rewrite)
{
	return rewrite.at_pmi >= rewrite.counted && rewrite.at_pmi <= rewrite.counted + USUAL_SKID;
}

/*
 * KVM keeps a count as a base of its own plus the count of a perf event. A write to a running
 * counter lowers the base by what the event has counted, and the next period is taken from that
 * base. So the overflow comes when the counter passes the old count, and not 0: late after a
 * negative value, and out of nothing after a small one. The finding is named only if both show.
 * Only ring 3 is counted, because KVM mends the period when it counts the WRMSR itself.
 */
static void pmi_after_write(struct check *check)
{
	uint64_t counters = counters_for(EVENT_INSTRUCTIONS);

	for_each_bit(counter, BIT(first_counter(counters)) | (counters & FIXED_COUNTERS)) {
		struct rewrite near;
		struct rewrite far;
		bool moved;

		do {
			near = rewrite_while_running(counter, -SHORT_PERIOD);
			far = rewrite_while_running(counter, FAR_FROM_WRAP);
			moved = near.counted >= BEFORE_WRITE && came_at_old_count(near) &&
				came_at_old_count(far);
		} while (retry(check, !moved && (!came_on_time(near) || far.at_pmi != NO_PMI),
			       2 * ATTEMPTS));
		subject(check, "counter=%s", counter_name(counter));
		record(check, "on_time=%d without_wrap=%d", came_on_time(near),
		       far.at_pmi != NO_PMI);
		if (moved && is_guest())
			finding(check, "kvm-write-moves-overflow",
				"counter=%s ~counted=%ld ~late_by=%ld", counter_name(counter),
				near.counted, near.at_pmi);
		if (moved && excused_under_kvm(check, "kvm-write-moves-overflow"))
			continue;
		if (expect_eq(check, "lost PMIs", near.at_pmi == NO_PMI, 0))
			expect_at_most(check, "events from the wrap to its PMI", near.at_pmi,
				       BEFORE_WRITE - 1);
		expect_eq(check, "spurious PMIs", far.at_pmi != NO_PMI, 0);
	}
}
REQUIREMENT(pmi_after_write, interrupts, NEEDS_SAMPLING | NEEDS_NO_DROPS,
	    "After a write to a running counter, the PMI comes as the new value wraps",
	    "SDM, IA32_PERFEVTSELx; APM, PerfEvtSel; Linux, x86_pmu_handle_irq()");

/* Ring 0 is counted, so that the WRMSR that starts the counter may be the event that wraps it. */
static bool start_interrupts(unsigned counter, uint64_t earlier_int, uint64_t present_int)
{
	struct trial trial = {.counters = BIT(counter), .period = ROOMY_PERIOD, .cap = 1};

	counter_write(counter, FAR_FROM_WRAP);
	counter_select(counter, EVENT_INSTRUCTIONS, RING0 | earlier_int);
	counters_run(trial.counters, RING0, work_exactly, LOOP_INSTRUCTIONS, 0);
	counter_arm(counter, 1);
	counter_select(counter, EVENT_INSTRUCTIONS, RING0 | present_int);
	trial_open(&trial);
	counters_start(trial.counters);
	/* The counter runs until the PMI has had its time, since a stop may lose it in a guest. */
	delivery_settle();
	trial_close();
	return trial.interrupts;
}

/*
 * KVM counts the WRMSR that starts a counter. If that wraps the counter, KVM decides on the PMI
 * before it has looked at the new event select, and so by the previous event's INT bit. A PMI is
 * lost if only the new event has INT, and comes unasked if only the previous one had it. The
 * finding is named only if both show. Linux never arms a counter for just one event, which some
 * cores dislike, so the control is the same start with INT set both times.
 */
static void pmi_at_start(struct check *check)
{
	uint64_t counters = counters_for(EVENT_INSTRUCTIONS);

	for_each_bit(counter, BIT(first_counter(counters)) | (counters & FIXED_COUNTERS)) {
		bool kept;
		bool set;
		bool cleared;

		do {
			kept = start_interrupts(counter, EVTSEL_INT, EVTSEL_INT);
			set = start_interrupts(counter, 0, EVTSEL_INT);
			cleared = start_interrupts(counter, EVTSEL_INT, 0);
		} while (retry(check, !kept || set == cleared, 2 * ATTEMPTS));
		subject(check, "counter=%s", counter_name(counter));
		record(check, "int_kept=%d int_set=%d int_cleared=%d", kept, set, cleared);

		bool stale = kept && !set && cleared;

		if (stale && is_guest())
			finding(check, "kvm-first-pmi-lost", "counter=%s loaded=-1 delivered=0",
				counter_name(counter));
		if (stale && excused_under_kvm(check, "kvm-first-pmi-lost"))
			continue;
		expect_eq(check, "PMIs without INT", cleared, 0);
		if (kept)
			expect_eq(check, "lost PMIs", !set, 0);
		else
			inconclusive(check, "%s gives no PMI from -1 at all",
				     counter_name(counter));
	}
}
REQUIREMENT(pmi_at_start, interrupts, NEEDS_SAMPLING,
	    "A counter that wraps as it starts obeys its present INT bit",
	    "SDM, IA32_PERFEVTSELx; APM, PerfEvtSel");

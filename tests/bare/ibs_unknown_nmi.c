/*
 * The hunt for "NMI received for unknown reason". Its documented cause, erratum 1215, needs the IBS
 * count to end just as the core enters CC6.
 *
 * A profiler's core goes to sleep at any point of the period. So each cell of the sweep spreads the
 * count that is left at the sleep evenly over its period, and a shorter period meets the entry more
 * often, as it does under perf.
 */
#include "harness/ibs_audit.h"
#include "pmu/bare/ibs.h"
#include "tests/bare/quiet.h"

static const uint64_t periods[] = {0x800, 0x2000, 0x10000, 0x80000};

#define MAX_LEVELS 3
/* In each idle mode: IBS at each period, and a core counter at the shortest. */
#define CELLS (IDLE_MODES * (ARRAY_SIZE(periods) + 1))

struct cell {
	bool is_control;
	enum idle_mode idle;
	uint64_t period;
	unsigned samples, unknown, lost;
};

struct sweep {
	unsigned level, cores, sleeps, cell_count;
	struct cell cells[CELLS];
};

/* All CPUs share these, and read them only after a barrier. */
static unsigned affected_cpus[MAX_LEVELS][CELLS];
static bool deep_state_seen;

struct totals {
	unsigned sleeps, asleep, busy, control, lost;
	bool silent; /* a busy cell had no sample */
};

static PER_CPU(struct totals, totals);

static void stay_busy(const struct ibs_session *session, uint64_t left)
{
	unsigned nmis = session->nmis.total;

	/* An iteration takes at least half a cycle. */
	for (unsigned round = 0; round < 4 && session->nmis.total == nmis; round++)
		work_loop(left / 2 + 1, 0);
}

static void sleep_once(struct ibs_session *session, struct cell *cell, uint64_t left)
{
	struct trial *core = session->core;
	unsigned counter = core ? first_counter(core->counters) : 0;
	unsigned empty = session->nmis.empty;

	session->streams[IBS_OP] = (struct ibs_stream){.period = left, .wanted = 1};
	if (core)
		counter_arm(counter, left);
	if (cell->idle != IDLE_BUSY)
		idle_set_alarm(SLEEP_US);
	if (core)
		counters_start(core->counters);
	else
		ibs_start(session, IBS_OP);

	if (cell->idle == IDLE_BUSY)
		stay_busy(session, left);
	else
		idle_enter(cell->idle);

	if (core) {
		unsigned interrupts = core->interrupts;

		counters_stop();
		if (counter_wrapped(counter, counter_read(counter)))
			trial_await(core, interrupts + 1);
		cell->unknown += session->nmis.empty - empty;
		cell->samples = trial_total_served(core);
		return;
	}
	/* Only an NMI that comes while IBS is enabled counts: the stop may bring one of its own. */
	cell->lost += !ibs_await_due(session, IBS_OP);
	cell->unknown += session->nmis.empty - empty;
	cell->samples += session->streams[IBS_OP].samples;
	ibs_stop(session, IBS_OP);
	delivery_settle();
}

/*
 * The cores share out the steps of one even spread. If all tried the same counts, a narrow window
 * could fall between two of them on every core.
 */
static uint64_t count_left(const struct sweep *sweep, const struct cell *cell, unsigned sleep)
{
	uint64_t steps = (uint64_t)sweep->sleeps * sweep->cores;
	uint64_t step = (uint64_t)sleep * sweep->cores + core_number();
	uint64_t span = cell->period - IBS_OP_MIN_PERIOD;

	return ALIGN_DOWN(IBS_OP_MIN_PERIOD + span * (2 * step + 1) / steps / 2, IBS_PERIOD_STEP);
}

static void run_cell(const struct sweep *sweep, struct cell *cell)
{
	struct trial core = {.period = ROOMY_PERIOD, .cap = UINT32_MAX};
	struct ibs_session session = {.core = cell->is_control ? &core : NULL};

	if (cell->is_control) {
		core.counters = BIT(first_counter(counters_for(EVENT_CYCLES)));
		trial_arm(&core, EVENT_CYCLES, BOTH_RINGS);
	}
	ibs_open(&session);
	for (unsigned i = 0; i < sweep->sleeps; i++)
		sleep_once(&session, cell, count_left(sweep, cell, i));
	ibs_close(&session);
}

static void run_sweep(void *context)
{
	struct sweep *sweep = context;

	if (idle_wakes_slowly(idle_deepest()))
		__atomic_store_n(&deep_state_seen, true, __ATOMIC_SEQ_CST);
	for (unsigned i = 0; i < sweep->cell_count; i++) {
		run_cell(sweep, &sweep->cells[i]);
		if (sweep->cells[i].unknown)
			__atomic_add_fetch(&affected_cpus[sweep->level][i], 1, __ATOMIC_SEQ_CST);
	}
}

static void plan_cells(struct sweep *sweep)
{
	enum idle_mode deepest = idle_deepest();
	size_t period_count = ARRAY_SIZE(periods) - (options()->effort == EFFORT_QUICK);

	for (enum idle_mode idle = IDLE_BUSY; idle <= deepest; idle++) {
		for (size_t i = 0; i < period_count; i++)
			sweep->cells[sweep->cell_count++] =
				(struct cell){.idle = idle, .period = periods[i]};
		sweep->cells[sweep->cell_count++] =
			(struct cell){.is_control = true, .idle = idle, .period = periods[0]};
	}
}

static unsigned sleeps_in(const struct sweep *sweep)
{
	unsigned sleeps = SLEEPS_TO_TELL_DEPTH;

	for (unsigned i = 0; i < sweep->cell_count; i++)
		sleeps += sweep->cells[i].idle == IDLE_BUSY ? 0 : sweep->sleeps;
	return sleeps;
}

static void record_sweep(struct check *check, const struct sweep *sweep)
{
	struct totals *sums = this_cpu(totals);

	for (unsigned i = 0; i < sweep->cell_count; i++) {
		const struct cell *cell = &sweep->cells[i];

		record(check,
		       "source=%s idle=%s period=%lu active_cpus=%u sleeps=%u ~unknown=%u ~samples=%u "
		       "affected_cpus=%u lost=%u",
		       cell->is_control ? "core" : "ibs", idle_name(cell->idle), cell->period,
		       sweep->cores, sweep->sleeps, cell->unknown, cell->samples,
		       affected_cpus[sweep->level][i], cell->lost);
		sums->lost += cell->lost;
		sums->silent |= cell->idle == IDLE_BUSY && !cell->samples;
		if (cell->is_control) {
			sums->control += cell->unknown;
		} else if (cell->idle == IDLE_BUSY) {
			sums->busy += cell->unknown;
		} else {
			sums->asleep += cell->unknown;
			sums->sleeps += sweep->sleeps;
		}
	}
}

/* The figures of the CPU that saw the most. */
static struct totals worst_totals(void)
{
	struct totals worst = {0};

	for (unsigned cpu = 0; cpu < cpu_count(); cpu++) {
		const struct totals *other = on_cpu(totals, cpu);

		worst.sleeps = MAX(worst.sleeps, other->sleeps);
		worst.asleep = MAX(worst.asleep, other->asleep);
		worst.busy = MAX(worst.busy, other->busy);
		worst.control = MAX(worst.control, other->control);
		worst.lost = MAX(worst.lost, other->lost);
		worst.silent |= other->silent;
	}
	return worst;
}

static void conclude(struct check *check)
{
	struct totals worst = worst_totals();
	unsigned unknown = worst.asleep + worst.busy + worst.control;
	const char *clean =
		deep_state_seen && !worst.lost && !worst.silent ? "not_reproduced" : "inconclusive";

	record(check, "conclusion=%s sleeps=%u ~unknown=%u deep_state=%d",
	       unknown ? "reproduced" : clean, worst.sleeps, unknown, deep_state_seen);
	if (!unknown && !deep_state_seen)
		inconclusive(check, NO_DEEP_SLEEP);
	if (!unknown && worst.silent)
		inconclusive(check, "a source took no sample even on a busy core");
	expect_eq(check, "samples with no NMI", worst.lost, 0);
	if (worst.asleep && !worst.busy && !worst.control) {
		finding(check, "ibs-valid-lost-in-cc6", "sleeps=%u ~unknown=%u busy=0 control=0",
			worst.sleeps, worst.asleep);
		if (excused_by(check, ERRATUM_IBS_VALID_LOST))
			return;
	}
	expect_eq(check, "NMIs with no source, IBS and idle", worst.asleep, 0);
	expect_eq(check, "NMIs with no source, IBS and busy", worst.busy, 0);
	expect_eq(check, "NMIs with no source, core counter", worst.control, 0);
}

/*
 * Linux claims an NMI for IBS only if a valid bit is set, or the unit was just stopped. On Zen 2 a
 * count that ends as the core enters CC6 raises its NMI, but the valid bit is lost with the core's
 * state. The sign is NMIs with no source in the cells that sleep, and none in the busy ones or with
 * a core counter. A sweep whose samples lose their NMIs could not see that, and fails.
 */
static void ibs_unknown_nmi(struct check *check)
{
	unsigned cores = core_count();
	unsigned levels[MAX_LEVELS] = {1};
	unsigned level_count = 1;

	if (cores >= 4 && options()->effort != EFFORT_QUICK)
		levels[level_count++] = cores / 2;
	if (cores > 1)
		levels[level_count++] = cores;
	for (unsigned level = 0; level < level_count; level++) {
		/*
		 * The sleeps are shared among the levels, so that a big machine takes no longer
		 * than a small one.
		 */
		struct sweep sweep = {.level = level,
				      .cores = levels[level],
				      .sleeps = by_effort(16, 96, 1536) / MAX(level_count, 2)};

		plan_cells(&sweep);

		bool took_part = run_while_others_sleep(check, levels[level], sleeps_in(&sweep),
							run_sweep, &sweep);

		if (!meet_other_cpus(check))
			return;
		if (took_part)
			record_sweep(check, &sweep);
	}
	if (meet_other_cpus(check) && cpu_index() == 0)
		conclude(check);
	else
		stand_by(check);
}
REQUIREMENT(ibs_unknown_nmi, ibs, NEEDS_PMI | NEEDS_CYCLES | NEEDS_UNIT(IBS_OP),
	    "No NMI is left without a source, at any rate, number of CPUs and idle mode",
	    "Linux, perf_ibs_handle_irq()");

/* The steps that need compiled code. What they count in ring 0 is not known exactly. */
#include "arch/x86/guard.h"
#include "arch/x86/kvmclock.h"
#include "arch/x86/time.h"
#include "harness/report.h"
#include "pmu/bare/delivery.h"
#include "pmu/bare/idle.h"
#include "pmu/bare/lbr_stack.h"
#include "pmu/bare/pebs_buffer.h"
#include "sequences/bare/lane.h"
#include "sequences/bare/turns.h"

#define LOOK_AT_CLOCK_US 10000

static bool was_missed;

static uint64_t halt(uint64_t microseconds)
{
	idle_until(deadline_in_us(microseconds));
	guard_rearm();
	return 0;
}

static uint64_t change_cpu(uint64_t unused)
{
	(void)unused;
	turn_give();
	turn_await();
	return 0;
}

static uint64_t undergo_init(uint64_t unused)
{
	(void)unused;
	turn_undergo_init();
	set_gate(VECTOR_USER_RETURN, ops_back_in_ring0);
	return 0;
}

/* As in the checks disturb_*, only KVM's clock is taken as proof of a disturbance. */
static uint64_t await_disturbance(bool (*has_happened)(void))
{
	uint64_t deadline = deadline_in_us(options()->disturb_seconds * 1000000);

	if (was_missed || !kvmclock_is_offered()) {
		was_missed = true;
		return 0;
	}
	kvmclock_watch();
	report_window();
	while (!has_happened() && !deadline_passed(deadline))
		halt(LOOK_AT_CLOCK_US);
	was_missed = !has_happened();
	kvmclock_unwatch();
	return 0;
}

static uint64_t await_pause(uint64_t unused)
{
	(void)unused;
	return await_disturbance(kvmclock_saw_stop);
}

static uint64_t await_migration(uint64_t unused)
{
	(void)unused;
	return await_disturbance(kvmclock_saw_reload);
}

bool disturbance_was_missed(void)
{
	return was_missed;
}

static uint64_t start_lbr(uint64_t unused)
{
	(void)unused;
	lbr_stop();
	lbr_start((struct lbr_setup){.kinds = BIT(BRANCH_CONDITIONAL), .rings = RING3});
	return 0;
}

static uint64_t stop_lbr(uint64_t unused)
{
	(void)unused;
	lbr_stop();
	return 0;
}

static uint64_t count_lbr_entries(uint64_t unused)
{
	struct branch_stack stack;
	uint64_t entries = 0;

	(void)unused;
	lbr_read(&stack);
	for (unsigned i = 0; i < stack.count; i++)
		entries += stack.newest_first[i].to == (uintptr_t)op_loop;
	return entries + stack.discarded;
}

static uint64_t count_pebs_records(uint64_t unused)
{
	(void)unused;
	return pebs_written() / pebs_record_size(&(struct pebs_setup){0});
}

step_function function_of(const struct step *step)
{
	static const step_function functions[STEP_KINDS] = {
		[STEP_HALT] = halt,
		[STEP_CPU] = change_cpu,
		[STEP_INIT] = undergo_init,
		[STEP_PAUSE] = await_pause,
		[STEP_MIGRATE] = await_migration,
		[STEP_PEBS] = count_pebs_records,
		[STEP_LBR] = count_lbr_entries,
	};

	if (step->kind == STEP_LBR && step->word != WORD_READ)
		return step->word == WORD_ON ? start_lbr : stop_lbr;
	return functions[step->kind];
}

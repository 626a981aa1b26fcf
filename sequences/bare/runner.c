#include "sequences/bare/runner.h"

#include "arch/x86/guard.h"
#include "arch/x86/msr.h"
#include "arch/x86/trap.h"
#include "harness/platform.h"
#include "pmu/bare/counters.h"
#include "pmu/bare/delivery.h"
#include "pmu/bare/forced_emulation.h"
#include "pmu/bare/idle.h"
#include "pmu/bare/lbr_stack.h"
#include "pmu/bare/pebs_buffer.h"
#include "sequences/bare/lane.h"
#include "sequences/bare/turns.h"

/*
 * rr allows a skid of 125 branches on Intel, and has seen 28,425 on Zen. Our loop has one branch in
 * ten instructions.
 */
#define SLACK_OF_INTEL 5000
#define SLACK_OF_AMD   300000

/* The guard's timer is set anew this often, so that it never interrupts a sequence. */
#define RUNS_PER_REARM 32

static struct target targets[STEP_CPUS];
static struct lane lanes[STEP_CPUS];
static struct history *partners_history;
static volatile bool partner_is_running;

/* The probe withdraws events that do not count, but the model must still require these three. */
static const struct pmu *pmu_as_promised(unsigned cpu)
{
	static const enum event promised[] = {EVENT_INSTRUCTIONS, EVENT_BRANCHES, EVENT_CYCLES};
	static struct pmu pmus[STEP_CPUS];
	struct capabilities listed = capabilities_decode(&this_pmu()->cpu, cpuid);

	pmus[cpu] = *this_pmu();
	for (size_t i = 0; i < ARRAY_SIZE(promised); i++)
		pmus[cpu].caps.events[promised[i]] = listed.events[promised[i]];
	return &pmus[cpu];
}

static void describe_target(unsigned cpu, uint64_t slack)
{
	const struct pmu *pmu = pmu_as_promised(cpu);
	struct target *target = &targets[cpu];

	*target = (struct target){
		.pmu = pmu,
		.slack = slack != STATED_SLACK ? slack
			 : is_amd()	       ? SLACK_OF_AMD
					       : SLACK_OF_INTEL,
		.has_pebs = pmu->units[UNIT_PEBS].state >= UNIT_STUCK,
		.has_lbr = pmu->units[UNIT_LBR].state >= UNIT_STUCK && pmu->lbr.separable,
		.pebs = {.counter = NO_COUNTER},
		.can_force = forced_emulation_is_offered(),
	};
	if (target->has_pebs)
		target->pebs = pebs_event(pebs_has_groups());
}

/* Writes 0 to each register of these kinds to which the lane last wrote something else. */
static void clear_written(const struct lane *lane, uint64_t kinds)
{
	uint64_t seen[REGISTER_KINDS] = {0};

	for (unsigned i = lane->op_count; i--;) {
		const struct op *op = &lane->ops[i];

		if (op->routine != op_wrmsr || op->faulted)
			continue;

		struct pmu_register reg = register_at(lane->target, (uint32_t)op->rcx);
		bool is_last = !(seen[reg.kind] & BIT(reg.counter));

		seen[reg.kind] |= reg.kind == REGISTER_UNLISTED ? 0 : BIT(reg.counter);
		if (kinds & BIT(reg.kind) && is_last && op->rax_and_rdx)
			msr_write((uint32_t)op->rcx, 0);
	}
}

/* What a lane may have changed. Only that is put back, since in a guest each access is an exit. */
struct footprint {
	uint64_t counters;
	uint64_t registers; /* A mask of the kinds of register that the lane writes. */
	uint64_t steps;
};

static struct footprint footprint_of(const struct lane *lane)
{
	struct footprint print = {0};

	for (unsigned i = 0; i < lane->op_count; i++) {
		const struct step *step = &lane->sequence->steps[lane->ops[i].step];

		print.steps |= BIT(step->kind);
		if (step->kind != STEP_WRMSR)
			continue;

		struct pmu_register reg = register_at(lane->target, step->number);

		print.registers |= BIT(reg.kind);
		print.counters |= BIT(reg.counter);
		if (reg.kind != REGISTER_FIXED_CONTROL)
			continue;
		for_each_bit(counter, FIXED_COUNTERS)
			print.counters |= fixed_field(step->value, counter) ? BIT(counter) : 0;
	}
	print.counters &= this_pmu()->caps.counters;
	return print;
}

static void put_back(const struct lane *lane, const struct footprint *print)
{
	if (print->steps & BIT(STEP_LVTPC))
		delivery_mask();
	clear_written(lane, BIT(REGISTER_GLOBAL_CONTROL));
	clear_written(lane,
		      BIT(REGISTER_SELECT) | BIT(REGISTER_FIXED_CONTROL) | BIT(REGISTER_UNLISTED));
	if (print->steps & BIT(STEP_INIT))
		counters_stop();
	lbr_stop();
	pebs_turn_off();
	if (print->steps & BIT(STEP_PCE))
		cr4_write(cr4_read() & ~CR4_PCE);
	/* A PMI that is still on its way must not reach the next sequence. */
	if (lane->target->slack)
		work_exactly(lane->target->slack + LOOP_INSTRUCTIONS, 0);
	for_each_bit(counter, print->counters)
		msr_write(counter_msr(counter), 0);
	if (print->registers)
		status_clear(status_read());
}

static void run_lane(unsigned cpu, struct history *history)
{
	struct lane *lane = &lanes[cpu];

	lane_compile(lane, cpu);

	struct footprint print = footprint_of(lane);
	bool changes_debugctl = print.registers & BIT(REGISTER_DEBUGCTL);
	uint64_t debugctl = changes_debugctl ? pmu_read(IA32_DEBUGCTL) : 0;

	if (print.registers & BIT(REGISTER_PEBS_ENABLE) || print.steps & BIT(STEP_PEBS))
		pebs_prepare_buffer();
	lane->pmi_count = lane->handler_work = 0;
	*this_cpu(current_op) = lane->ops;
	lane->is_recording = true;
	ops_run(lane->ops);
	/* The partner may still be waiting in its last step. */
	if (!cpu && partner_is_running) {
		turn_give();
		turn_await();
	}
	put_back(lane, &print);
	if (changes_debugctl)
		pmu_write(IA32_DEBUGCTL, debugctl);
	lane_tell(lane, history);
}

static void serve_as_partner(void)
{
	while (turn_await()) {
		partner_is_running = true;
		guard_rearm();
		run_lane(1, partners_history);
		partner_is_running = false;
		turn_give();
	}
}

static bool run_sequence(const struct sequence *sequence, struct history histories[STEP_CPUS])
{
	static unsigned runs;

	if (runs++ % RUNS_PER_REARM == 0)
		guard_rearm();
	lanes[0].sequence = lanes[1].sequence = sequence;
	partners_history = &histories[1];
	partners_history->count = 0;
	run_lane(0, &histories[0]);
	return !disturbance_was_missed();
}

static void begin_lane(unsigned cpu, uint64_t slack)
{
	describe_target(cpu, slack);
	lanes[cpu].target = &targets[cpu];
	lanes[cpu].sleeps_unbounded = traits()->shares_cpu || idle_deepest() == IDLE_BUSY;
	lane_listen(&lanes[cpu]);
	turns_begin();
	set_gate(VECTOR_USER_RETURN, ops_back_in_ring0);
	counters_take_over();
	for_each_bit(counter, this_pmu()->caps.counters)
		msr_write(counter_msr(counter), 0);
}

static bool can_run(struct check *check)
{
	for (unsigned cpu = 0; cpu < STEP_CPUS; cpu++) {
		const struct pmu *pmu = pmu_of(cpu ? partner_cpu() : 0);

		if (pmu->units[UNIT_CORE].state <= UNIT_UNSUPPORTED)
			skip(check, "%s", pmu->units[UNIT_CORE].reason);
	}
	return check->verdict == VERDICT_PASS;
}

void with_examiner(struct check *check, uint64_t slack,
		   void (*work)(struct check *check, struct examiner *examiner))
{
	static struct examiner examiner = {.targets = targets, .run = run_sequence};
	static volatile bool firmware_counts;
	bool takes_part = cpu_index() == 0 || cpu_index() == partner_cpu();

	if (!can_run(check))
		return;
	if (takes_part && this_boot()->reclaimed)
		firmware_counts = true;
	else if (takes_part)
		begin_lane(cpu_index() != 0, slack);
	if (meet_other_cpus(check) && firmware_counts) {
		inconclusive(check, "firmware uses some of the counters");
	} else if (check->verdict == VERDICT_PASS && cpu_index() == 0) {
		work(check, &examiner);
		turns_end();
	} else if (check->verdict == VERDICT_PASS) {
		if (takes_part)
			serve_as_partner();
		stand_by(check);
	}
	if (disturbance_was_missed() && cpu_index() == 0)
		inconclusive(check,
			     "nothing was disturbed: no pause or migration of a KVM guest came");
	set_gate(VECTOR_USER_RETURN, user_return);
	/* The model has already judged each #GP that the steps raised. */
	pmu_forget_fault();
}

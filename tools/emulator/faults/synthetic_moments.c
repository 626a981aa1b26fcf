/* Plain faults that show only at one kind of moment: a write, an exit, a sleep, a PMI. */
#include "tools/emulator/model/pmu.h"

#define NEAR_WRAP     16
#define FAR_FROM_WRAP 1000
#define SLOW_PMI      100
#define LONG_SLEEP_US 20000
#define LONG_PERIOD   1000000

static void add_instead(struct fault_state *self, struct access *access)
{
	const struct counters *core = &self->pmu->core;

	if (access->reg == REG_COUNT && access->write &&
	    (running_in_any_ring(core) & BIT(access->index)))
		access->value = (access->value + core->at[access->index].value) &
				core->at[access->index].mask;
}

FAULT(write_adds_to_count) = {
	.name = "write-adds-to-count",
	.summary = "A write to a running counter is added to its count",
	.needs = HAS_COUNTERS,
	.on.before_access = add_instead,
};

static void cut_to_width(struct fault_state *self, struct access *access)
{
	if (is_last_counter(self, access, REG_COUNT) && access->write)
		access->value &= self->pmu->core.at[access->index].mask;
}

FAULT(too_wide_write_accepted) = {
	.name = "too-wide-write-accepted",
	.summary = "The last general counter drops the bits above its width, and does not fault",
	.hypervisor = KVM,
	.needs = HAS_INTEL | HAS_FULL_WIDTH,
	.on.before_access = cut_to_width,
};

static void clear_as_it_starts(struct fault_state *self, bool *ignored)
{
	(void)ignored;
	for_each_bit(index, self->pmu->core.present)
		self->pmu->core.at[index].value = 0;
}

FAULT(init_clears_counts) = {
	.name = "init-clears-counts",
	.summary = "A CPU that is restarted with INIT has its counters at 0",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS | HAS_SECOND_CPU,
	.on.startup_ipi = clear_as_it_starts,
};

static void answer_any_rdpmc(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->rdpmc && access->reg == REG_NONE) {
		access->value = 0;
		access->result = ACCESS_DONE;
	}
}

FAULT(rdpmc_never_faults) = {
	.name = "rdpmc-never-faults",
	.summary = "RDPMC reads 0 from a counter that is not there",
	.needs = HAS_COUNTERS,
	.on.before_access = answer_any_rdpmc,
};

static void flag_neighbours(struct fault_state *self, struct overflow *overflow)
{
	struct counters *core = &self->pmu->core;

	(void)overflow;
	for_each_bit(index, core->present & ~running_in_any_ring(core))
		if (counter_until_wrap(&core->at[index]) < NEAR_WRAP)
			core->status |= BIT(index);
}

FAULT(idle_counter_flagged) = {
	.name = "idle-counter-flagged",
	.summary = "An overflow also sets the status bit of each stopped counter next to its wrap",
	.needs = HAS_GLOBAL,
	.on.overflow = flag_neighbours,
};

/* `mark` is the instruction count at the latest CPUID. */
static void note_cpuid(struct fault_state *self, enum trapped kind, struct work *work)
{
	if (kind == TRAPPED_CPUID)
		self->mark = self->pmu->instructions + work->of[EVENT_INSTRUCTIONS];
}

static void wrap_silently(struct fault_state *self, struct overflow *overflow)
{
	if (self->pmu->instructions == self->mark)
		overflow->sets_status = overflow->interrupts = false;
}

FAULT(emulated_overflow_lost) = {
	.name = "emulated-overflow-lost",
	.summary = "A counter that wraps on a CPUID sets no status bit and does not interrupt",
	.needs = HAS_COUNTERS,
	.on = {.trapped = note_cpuid, .overflow = wrap_silently},
};

static void wrap_unflagged(struct fault_state *self, struct overflow *overflow)
{
	overflow->sets_status &= self->pmu->instructions != self->mark;
}

FAULT(emulated_overflow_unflagged) = {
	.name = "emulated-overflow-unflagged",
	.summary = "A counter that wraps on a CPUID interrupts, but sets no status bit",
	.needs = HAS_GLOBAL,
	.on = {.trapped = note_cpuid, .overflow = wrap_unflagged},
};

/* `mark` has the counters that met a CPUID since they were last written. */
static void disarm_on_cpuid(struct fault_state *self, enum trapped kind, struct work *work)
{
	const struct counters *core = &self->pmu->core;

	(void)work;
	for_each_bit(index, kind == TRAPPED_CPUID ? running_in_any_ring(core) : 0)
		if (counter_until_wrap(&core->at[index]) > FAR_FROM_WRAP)
			self->mark |= BIT(index);
}

static void rearm_on_write(struct fault_state *self, struct access *access)
{
	if (access->reg == REG_COUNT && access->write)
		self->mark &= ~BIT(access->index);
}

static void stay_disarmed(struct fault_state *self, struct overflow *overflow)
{
	overflow->interrupts &= !(self->mark & BIT(overflow->index));
}

FAULT(exit_disarms_counter) = {
	.name = "exit-disarms-counter",
	.summary = "After a CPUID in the middle of a period, the overflow does not interrupt",
	.needs = HAS_COUNTERS,
	.on = {.trapped = disarm_on_cpuid,
	       .after_access = rearm_on_write,
	       .overflow = stay_disarmed},
};

/* `mark` has the counters that were last written far from their wrap. */
static void disarm_long_period(struct fault_state *self, struct access *access)
{
	rearm_on_write(self, access);
	if (access->reg == REG_COUNT && access->write &&
	    counter_until_wrap(&self->pmu->core.at[access->index]) > LONG_PERIOD)
		self->mark |= BIT(access->index);
}

FAULT(long_period_lost) = {
	.name = "long-period-lost",
	.summary = "A period of more than a million events ends with no interrupt",
	.needs = HAS_COUNTERS,
	.on = {.after_access = disarm_long_period, .overflow = stay_disarmed},
};

static void count_the_sleep(struct fault_state *self, bool from_cc6, uint64_t *latency)
{
	struct pmu *pmu = self->pmu;

	(void)from_cc6, (void)latency;
	counters_add_event(pmu, false, EVENT_CYCLES, pmu->now - pmu->power.sleep_began);
}

FAULT(cycles_count_in_sleep) = {
	.name = "cycles-count-in-sleep",
	.summary = "Core cycles go on while the CPU is halted",
	.needs = HAS_COUNTERS,
	.on.wake = count_the_sleep,
};

static void forget_counts(struct fault_state *self, bool from_cc6, uint64_t *latency)
{
	(void)latency;
	for_each_bit(index, from_cc6 ? self->pmu->core.present : 0)
		self->pmu->core.at[index].value = 0;
}

FAULT(cc6_clears_counts) = {
	.name = "cc6-clears-counts",
	.summary = "The counters come back from CC6 at 0",
	.needs = HAS_CC6,
	.on.wake = forget_counts,
};

/* `mark` says that a counter has interrupted, and `value` that a long sleep has followed. */
static void note_sampling(struct fault_state *self, struct overflow *overflow)
{
	self->mark |= overflow->interrupts;
}

static void note_long_sleep(struct fault_state *self, bool from_cc6, uint64_t *latency)
{
	const struct pmu *pmu = self->pmu;

	(void)from_cc6, (void)latency;
	self->value |= self->mark &&
		       pmu->now - pmu->power.sleep_began > microseconds(&pmu->spec, LONG_SLEEP_US);
}

static void stay_dead(struct fault_state *self, unsigned index, uint64_t *amount)
{
	(void)index;
	if (self->value)
		*amount = 0;
}

FAULT(counters_die_in_long_sleep) = {
	.name = "counters-die-in-long-sleep",
	.summary = "Once a counter has interrupted, a sleep of 20 ms stops all counters for good",
	.needs = HAS_COUNTERS,
	.on = {.overflow = note_sampling, .wake = note_long_sleep, .count = stay_dead},
};

static void arrive_slowly(struct fault_state *self, struct overflow *overflow)
{
	(void)self;
	overflow->delay += SLOW_PMI;
}

static void drop_in_sleep(struct fault_state *self, struct delivery *delivery)
{
	delivery->dropped |= self->pmu->power.asleep;
}

FAULT(pmi_lost_in_sleep) = {
	.name = "pmi-lost-in-sleep",
	.summary = "A PMI takes 100 instructions, and is lost if the CPU has halted by then",
	.needs = HAS_COUNTERS,
	.on = {.overflow = arrive_slowly, .deliver = drop_in_sleep},
};

static void keep_running_on_pmi(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->reg == REG_DEBUGCTL && access->write)
		access->value &= ~DEBUGCTL_FREEZE_ON_PMI;
}

FAULT(freeze_on_pmi_ignored) = {
	.name = "freeze-on-pmi-ignored",
	.summary = "A PMI does not freeze the counters, although IA32_DEBUGCTL asks for it",
	.needs = HAS_INTEL | HAS_GLOBAL,
	.on.before_access = keep_running_on_pmi,
};

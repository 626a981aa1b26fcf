/* What PEBS does on healthy silicon, and how it breaks. */
#include "tools/emulator/model/pmu.h"

#define LONGEST_SHADOW	 40
#define LONGEST_LATENCY	 1250
#define RECORDS_PER_LOSS 6
#define HOST_CODE	 0xffffffff81000000
#define FAR_OFF		 0x10000

/* Arming takes some cycles, whose events count towards no period. The PMI has its skid too. */
static void take_time(struct fault_state *self, struct pebs_assist *assist)
{
	assist->shadow += fault_random(self, 0, LONGEST_SHADOW);
	assist->delay += fault_random(self, 0, LONGEST_LATENCY);
}

FAULT(pebs_shadow) = {
	.needs = HAS_PEBS,
	.typical = on_any_cpu,
	.on.pebs_record = take_time,
};

/*
 * Recordings of ring 3 alone have some records with an address in the kernel. The return from the
 * kernel counts as an event of ring 3, so a period that ends just after a return gets such an
 * address.
 */
static void note_return(struct fault_state *self, bool to_user)
{
	if (to_user)
		self->mark = self->pmu->instructions + LONGEST_SHADOW;
}

static void blame_the_kernel(struct fault_state *self, struct pebs_assist *assist)
{
	if (self->pmu->instructions < self->mark)
		assist->eventing_ip = HOST_CODE;
}

FAULT(pebs_record_in_kernel) = {
	.needs = HAS_PEBS,
	.typical = on_any_cpu,
	.on = {.iret = note_return, .pebs_record = blame_the_kernel},
};

static void lose_some_records(struct fault_state *self, struct pebs_assist *assist)
{
	assist->dropped |= fault_every(self, RECORDS_PER_LOSS);
}

FAULT(pebs_records_lost) = {
	.name = "pebs-records-lost",
	.summary = "Every 6th period of PEBS leaves no record",
	.needs = HAS_PEBS,
	.on.pebs_record = lose_some_records,
};

static void lose_every_record(struct fault_state *self, struct pebs_assist *assist)
{
	(void)self;
	assist->dropped = true;
}

FAULT(pebs_not_recorded) = {
	.name = "pebs-not-recorded",
	.summary = "PEBS is listed and can be set up, but writes no record",
	.needs = HAS_PEBS,
	.on.pebs_record = lose_every_record,
};

static void withhold_pmi(struct fault_state *self, struct pebs_assist *assist)
{
	(void)self;
	assist->interrupts = false;
}

FAULT(pebs_no_interrupt) = {
	.name = "pebs-no-interrupt",
	.summary = "The PEBS buffer reaches its threshold with no PMI",
	.needs = HAS_PEBS,
	.on.pebs_record = withhold_pmi,
};

static void move_address(struct fault_state *self, struct pebs_assist *assist)
{
	(void)self;
	assist->rip += FAR_OFF;
	assist->eventing_ip += FAR_OFF;
}

FAULT(pebs_wrong_address) = {
	.name = "pebs-wrong-address",
	.summary = "A PEBS record's instruction pointer is 64 KiB too high",
	.needs = HAS_PEBS,
	.on.pebs_record = move_address,
};

static void zero_registers(struct fault_state *self, struct pebs_assist *assist)
{
	static const uint64_t zeros[GPR_COUNT];

	(void)self;
	assist->gprs = zeros;
}

FAULT(pebs_registers_zero) = {
	.name = "pebs-registers-zero",
	.summary = "The general registers in a PEBS record are all 0",
	.needs = HAS_PEBS,
	.on.pebs_record = zero_registers,
};

static void ignore_limit(struct fault_state *self, struct pebs_assist *assist)
{
	(void)self;
	assist->heeds_limit = false;
}

FAULT(pebs_overruns_buffer) = {
	.name = "pebs-overruns-buffer",
	.summary = "PEBS writes on beyond the end of its buffer",
	.needs = HAS_PEBS,
	.on.pebs_record = ignore_limit,
};

static void add_all_groups(struct fault_state *self, struct pebs_assist *assist)
{
	assist->groups = self->pmu->pebs.data_cfg;
}

FAULT(pebs_always_adaptive) = {
	.name = "pebs-always-adaptive",
	.summary = "Records have their extra groups even if the counter does not ask for them",
	.needs = HAS_PEBS | HAS_ICE_LAKE_EVENTS,
	.on.pebs_record = add_all_groups,
};

static void add_foreign_branch(struct fault_state *self, struct pebs_assist *assist)
{
	(void)assist;
	lbr_push(self->pmu,
		 &(struct branch){.from = HOST_CODE, .to = HOST_CODE, .flow = FLOW_JUMP});
}

FAULT(pebs_leaks_branches) = {
	.name = "pebs-leaks-branches",
	.summary = "The branch records in an adaptive PEBS record are somebody else's",
	.needs = HAS_PEBS | HAS_LBR | HAS_ICE_LAKE_EVENTS,
	.on.pebs_record = add_foreign_branch,
};

static void name_first_counter(struct fault_state *self, struct pebs_assist *assist)
{
	(void)self;
	assist->counters = BIT(0);
}

FAULT(pebs_wrong_counter) = {
	.name = "pebs-wrong-counter",
	.summary = "Every PEBS record says that it is counter 0's",
	.needs = HAS_PEBS,
	.on.pebs_record = name_first_counter,
};

static void arm_at_once(struct fault_state *self, struct access *access)
{
	if (access->write && access->reg == REG_PEBS && access->index == PEBS_ENABLE)
		self->pmu->pebs.armed = self->pmu->pebs.sampling;
}

static void spare_the_count(struct fault_state *self, struct pebs_assist *assist)
{
	assist->reloads = self->pmu->core.status & self->pmu->pebs.due;
}

FAULT(pebs_record_unasked) = {
	.name = "pebs-record-unasked",
	.summary = "The first event after PEBS is turned on leaves a record, with no overflow",
	.needs = HAS_PEBS,
	.on = {.after_access = arm_at_once, .pebs_record = spare_the_count},
};

/* `mark` is the instruction count at the latest CPUID. */
static void note_cpuid(struct fault_state *self, enum trapped kind, struct work *work)
{
	if (kind == TRAPPED_CPUID)
		self->mark = self->pmu->instructions + work->of[EVENT_INSTRUCTIONS];
}

static void flag_without_record(struct fault_state *self, struct pebs_assist *assist)
{
	if (self->pmu->instructions != self->mark)
		return;
	assist->dropped = true;
	self->pmu->core.status |= STATUS_DS_BUFFER;
}

FAULT(pebs_flags_empty_buffer) = {
	.name = "pebs-flags-empty-buffer",
	.summary = "A PEBS counter that wraps on a CPUID sets status bit 62, but writes no record",
	.needs = HAS_PEBS,
	.on = {.trapped = note_cpuid, .pebs_record = flag_without_record},
};

/*
 * Under KVM, the host puts a guest's counter on its own first free one. PEBS stays off where the
 * two numbers differ.
 */
static void silence_moved_counters(struct fault_state *self, struct pebs_assist *assist)
{
	uint64_t general = self->pmu->pebs.sampling & low_bits(FIRST_FIXED);

	assist->counters &= low_bits(count_bits(general)) | ~general;
	assist->dropped |= !assist->counters;
}

static bool in_a_guest_of_ice_lake(const struct pmu_spec *spec)
{
	return in_a_guest(spec) && spec->pebs_format >= PEBS_ADAPTIVE;
}

FAULT(pebs_counters_moved) = {
	.needs = HAS_PEBS,
	.typical = in_a_guest_of_ice_lake,
	.on.pebs_record = silence_moved_counters,
};

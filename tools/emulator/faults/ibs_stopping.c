/* What can go wrong as an IBS unit is stopped or armed again. */
#include "tools/emulator/model/pmu.h"

#define STOPS_PER_LATE_NMI 4
#define LATE_NMI_DELAY	   50
#define RUNAWAY_SAMPLES	   8

/* Returns the unit that this access is about to write, if that unit is enabled. */
static struct ibs_unit *enabled_unit(const struct fault_state *self, const struct access *access)
{
	if (access->reg != REG_IBS_CONTROL || !access->write)
		return NULL;

	struct ibs_unit *unit = &self->pmu->ibs.units[access->index];

	return unit->control & ibs_enable_bit(access->index) ? unit : NULL;
}

static bool enables(const struct access *access)
{
	return access->value & ibs_enable_bit(access->index);
}

/* The NMI is that of an op tagged just before the first write that halts the count. */
static void interrupt_after_stop(struct fault_state *self, struct access *access)
{
	const struct ibs_unit *unit = enabled_unit(self, access);
	bool halts = !enables(access) || !(access->value & (IBS_MAX_COUNT | IBS_OP_MAX_HIGH));

	if (unit && unit->counting && unit->period && halts &&
	    fault_every(self, STOPS_PER_LATE_NMI))
		ibs_interrupt_after(self->pmu, access->index, fault_size(self, LATE_NMI_DELAY));
}

FAULT(ibs_late_nmi_after_stop) = {
	.name = "ibs-late-nmi-after-stop",
	.summary = "Every 4th stop of a running IBS unit is followed by one NMI",
	.needs = HAS_IBS,
	.typical = on_any_cpu,
	.on.before_access = interrupt_after_stop,
};

static void begin_storm(struct fault_state *self, struct access *access)
{
	const struct ibs_unit *unit = enabled_unit(self, access);

	if (!unit || access->index != IBS_OP || enables(access) || !(unit->control & IBS_MAX_COUNT))
		return;
	self->mark = true;
	ibs_interrupt_after(self->pmu, IBS_OP, 0);
}

static void end_storm_if_masked(struct fault_state *self, const struct work *work)
{
	unsigned lvt = ibs_lvt(self->pmu);

	(void)work;
	if (!lvt || (self->pmu->lapic->registers[lvt] & LVT_MASKED))
		self->mark = false;
}

static void continue_storm(struct fault_state *self, bool to_user)
{
	(void)to_user;
	if (self->mark)
		ibs_interrupt_after(self->pmu, IBS_OP, 0);
}

FAULT(ibs_interrupt_not_clearable) = {
	.name = "ibs-interrupt-not-clearable",
	.summary =
		"Stopping op sampling in one write repeats its NMI until the LVT entry is masked (erratum 420)",
	.needs = HAS_IBS,
	.on = {.before_access = begin_storm,
	       .retired = end_storm_if_masked,
	       .iret = continue_storm},
};

/* `mark` is set while the count has expired and the enable bit has stayed set since. */
static void note_stale_count(struct fault_state *self, struct access *access)
{
	const struct ibs_unit *unit = enabled_unit(self, access);

	if (access->reg == REG_IBS_CONTROL && access->write && access->index == IBS_FETCH)
		self->mark = unit && !unit->counting;
}

static void stall_on_stale_count(struct fault_state *self, struct access *access)
{
	if (access->reg == REG_IBS_CONTROL && self->mark)
		self->pmu->ibs.units[IBS_FETCH].counting = false;
}

static bool on_families_16h_to_18h(const struct pmu_spec *spec)
{
	return spec->family >= FAMILY_JAGUAR && spec->family <= FAMILY_HYGON;
}

FAULT(ibs_fetch_count_not_reset) = {
	.name = "ibs-fetch-count-not-reset",
	.summary = "Fetch sampling restarts only when its enable bit goes from 0 to 1",
	.needs = HAS_IBS,
	.typical = on_families_16h_to_18h,
	.on = {.before_access = note_stale_count, .after_access = stall_on_stale_count},
};

/* `value` is the op unit's last period, and `seen` the samples still to come after a stop. */
static void keep_running(struct fault_state *self, struct access *access)
{
	struct ibs_unit *unit = &self->pmu->ibs.units[IBS_OP];

	if (access->reg != REG_IBS_CONTROL || !access->write || access->index != IBS_OP)
		return;
	if (enables(access) && unit->period) {
		self->value = unit->period;
		self->seen = RUNAWAY_SAMPLES;
	} else if (self->seen) {
		unit->period = self->value;
		unit->counting = true;
	}
}

static void sample_while_stopped(struct fault_state *self, struct ibs_sample *sample)
{
	if (sample->kind == IBS_OP && !(self->pmu->ibs.units[IBS_OP].control & IBS_OP_EN) &&
	    self->seen)
		sample->pauses = !--self->seen;
}

FAULT(ibs_does_not_stop) = {
	.name = "ibs-does-not-stop",
	.summary = "The op unit gives eight more samples after it is stopped",
	.needs = HAS_IBS,
	.on = {.after_access = keep_running, .ibs_sample = sample_while_stopped},
};

/* IBS interrupts that go missing, come twice, or displace others. */
#include "tools/emulator/model/pmu.h"

#define SAMPLES_PER_LOST_NMI  50
#define SAMPLES_PER_DUPLICATE 4

static void lose_nmi(struct fault_state *self, struct ibs_sample *sample)
{
	if (fault_every(self, SAMPLES_PER_LOST_NMI))
		sample->interrupts = false;
}

FAULT(ibs_stalls_after_lost_nmi) = {
	.name = "ibs-stalls-after-lost-nmi",
	.summary = "Every 50th IBS sample sends no NMI, so its unit waits with the valid bit set",
	.needs = HAS_IBS,
	.on.ibs_sample = lose_nmi,
};

static void forget_lvt_offset(struct fault_state *self, const struct work *work)
{
	(void)work;
	self->pmu->board->ibsctl = 0;
}

FAULT(ibs_lvt_offset_bad) = {
	.name = "ibs-lvt-offset-bad",
	.summary = "IBSCTL names no LVT entry, and IBS never interrupts",
	.needs = HAS_IBS,
	.on.retired = forget_lvt_offset,
};

/* `mark` is 1 until the sample's own NMI has been taken, and 2 from then to that NMI's IRET. */
static void choose_duplicate(struct fault_state *self, struct ibs_sample *sample)
{
	if (!self->mark && fault_every(self, SAMPLES_PER_DUPLICATE)) {
		self->mark = 1;
		self->value = sample->kind;
	}
}

static void note_first_nmi(struct fault_state *self, bool from_user)
{
	(void)from_user;
	if (self->mark && self->pmu->lapic->nmi_blocked)
		self->mark = 2;
}

static void send_duplicate(struct fault_state *self, bool to_user)
{
	(void)to_user;
	if (self->mark != 2)
		return;
	self->mark = 0;
	ibs_interrupt_after(self->pmu, self->value, 0);
}

FAULT(ibs_duplicate_nmi) = {
	.name = "ibs-duplicate-nmi",
	.summary = "Every 4th op or fetch sample interrupts twice",
	.needs = HAS_IBS,
	.on = {.ibs_sample = choose_duplicate, .interrupt = note_first_nmi, .iret = send_duplicate},
};

static void swallow_pmi(struct fault_state *self, struct delivery *delivery)
{
	for (unsigned kind = 0; kind < IBS_UNITS; kind++)
		if (self->pmu->ibs.units[kind].control & ibs_enable_bit(kind))
			delivery->dropped = true;
}

FAULT(ibs_swallows_pmi) = {
	.name = "ibs-swallows-pmi",
	.summary = "Core PMIs are dropped while IBS is enabled",
	.needs = HAS_IBS,
	.on.deliver = swallow_pmi,
};

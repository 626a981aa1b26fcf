/* Tries IBS's two units: do they take samples, and does each sample interrupt? */
#include "lib/format.h"
#include "pmu/ibs.h"

#define PROBE_PERIOD   0x800
#define PROBE_ATTEMPTS 3

/* Zen 1 fills the leaf although firmware keeps IBS off, so the feature bit decides. */
static uint32_t ibs_capabilities(void)
{
	uint32_t listed = cpuid(LEAF_AMD_IBS, 0).eax;

	if (!(cpuid(LEAF_AMD_FEATURES, 0).ecx & AMD_ECX_IBS))
		return 0;
	return listed & IBS_CAP_VALID ? listed : IBS_CAP_DEFAULT;
}

static void try_sampling(struct unit *unit, enum ibs_unit which)
{
	const struct ibs_lvt *lvt = &this_ibs()->lvt;
	struct ibs_stream stream = {0};

	for (unsigned attempt = 0; attempt < PROBE_ATTEMPTS && !stream.samples; attempt++) {
		struct ibs_session session = {0};

		session.streams[which] = (struct ibs_stream){.period = PROBE_PERIOD, .wanted = 1};
		ibs_perform(&session, which);
		stream = session.streams[which];
		if (unit_faulted(unit))
			return;
	}
	format(unit->evidence, sizeof(unit->evidence), "ibs_ctl=0x%lx interrupted=%d polled=%d",
	       lvt->ibs_ctl, stream.samples != 0, stream.stalled);
	if (stream.samples)
		return;
	if (stream.stalled)
		unit_conclude(unit, UNIT_NO_INTERRUPT, "%s",
			      lvt->problem ? lvt->problem : "a sample is taken, but brings no NMI");
	else
		unit_conclude(unit, UNIT_STUCK, "no sample is taken");
}

static void probe(struct unit *unit, enum ibs_unit which, uint32_t capability)
{
	struct ibs_facts *ibs = this_ibs();

	if (!is_amd()) {
		unit_conclude(unit, UNIT_ABSENT, "only AMD has IBS");
		return;
	}
	ibs->capabilities = ibs_capabilities();
	if (!ibs->capabilities) {
		unit_conclude(unit, UNIT_ABSENT, "CPUID does not list IBS%s",
			      cpuid(LEAF_AMD_IBS, 0).eax & IBS_CAP_VALID && !is_guest()
				      ? ": firmware has left it off"
				      : "");
		return;
	}
	ibs->lvt = ibs_lvt_find();
	if (unit_faulted(unit))
		return;
	format(unit->layout, sizeof(unit->layout), "capabilities=%#x lvt_offset=%u",
	       ibs->capabilities, ibs->lvt.offset);
	/* Some Zen 3 do not list fetch sampling. Linux uses it all the same. */
	try_sampling(unit, which);
	if (unit->state != UNIT_WORKING && !(ibs->capabilities & capability))
		unit_conclude(unit, UNIT_ABSENT, "CPUID does not list %s sampling",
			      ibs_unit_name(which));
}

void probe_ibs_op(struct unit *unit)
{
	probe(unit, IBS_OP, IBS_CAP_OP);
}

void probe_ibs_fetch(struct unit *unit)
{
	probe(unit, IBS_FETCH, IBS_CAP_FETCH);
}

#include "pmu/pebs.h"

#define INST_RETIRED_PREC_DIST 0x01c0
#define PREC_DIST_COUNTER      1

#define PROBE_PERIODS  4
#define PROBE_ATTEMPTS 3

#define MEROM 0x0f

static struct pebs_event event_on(unsigned counter, enum event event, uint64_t code)
{
	return (struct pebs_event){
		.counter = counters_for(event) & BIT(counter) ? counter : NO_COUNTER,
		.event = event,
		.code = code ? code : this_pmu()->caps.events[event].code,
	};
}

/*
 * Only a few events and counters may be precise (Linux, events/intel/ds.c). KVM also records
 * nothing unless the host picks the counter with the guest's number. For instructions the host
 * picks fixed counter 0, so a guest that cannot use that counter samples branches.
 */
struct pebs_event pebs_event(bool on_fixed)
{
	if (runs_on(UARCH_WITH_PREC_DIST) && !on_fixed)
		return event_on(PREC_DIST_COUNTER, EVENT_INSTRUCTIONS, INST_RETIRED_PREC_DIST);
	if (on_fixed && counters_for(EVENT_INSTRUCTIONS) & BIT(FIRST_FIXED))
		return event_on(FIRST_FIXED, EVENT_INSTRUCTIONS, 0);
	if (runs_on(UARCH(CORE2) | UARCH(NEHALEM) | UARCH(BONNELL) | UARCH_LATER_ATOMS) &&
	    !is_guest())
		return event_on(0, EVENT_INSTRUCTIONS, 0);
	return event_on(0, EVENT_BRANCHES, 0);
}

/* Linux, intel_clovertown_quirk() and intel_snb_pebs_broken(). */
static const char *why_unsafe(const struct pmu *pmu)
{
	static const struct {
		uint8_t model, stepping;
		uint16_t microcode;
	} mended[] = {{0x2a, 7, 0x28}, {0x2d, 6, 0x618}, {0x2d, 7, 0x70c}};

	if (runs_on(UARCH(CORE2)) && pmu->cpu.model == MEROM)
		return "errata AJ67 to AJ69 and AJ106 make PEBS unsafe on this model";
	for (size_t i = 0; i < ARRAY_SIZE(mended); i++) {
		if (mended[i].model == pmu->cpu.model && mended[i].stepping == pmu->cpu.stepping &&
		    pmu->microcode >= mended[i].microcode)
			return NULL;
	}
	return runs_on(UARCH(SANDY_BRIDGE)) ? "PEBS is unsafe with this microcode: update it"
					    : NULL;
}

bool pebs_is_listed(struct unit *unit)
{
	const struct pmu *pmu = this_pmu();
	struct cpuid features = cpuid(LEAF_SIGNATURE, 0);

	if (pmu->cpu.vendor != VENDOR_INTEL)
		unit_conclude(unit, UNIT_ABSENT, "only Intel has PEBS");
	else if (!(features.edx & SIGNATURE_EDX_DS) || !(features.ecx & SIGNATURE_ECX_DTES64) ||
		 !pmu->caps.has_perf_capabilities)
		unit_conclude_hidden(unit, "CPUID does not list PEBS");
	else if (why_unsafe(pmu))
		unit_conclude(unit, UNIT_UNSUPPORTED, "%s", why_unsafe(pmu));
	else if (!pmu->caps.global.control || !counters_for(EVENT_INSTRUCTIONS))
		unit_conclude(unit, UNIT_UNSUPPORTED, "it takes core counters that count");
	return unit->state == UNIT_WORKING;
}

void pebs_try(struct unit *unit)
{
	const struct precise_sampling sampling = {.period = PEBS_PERIOD, .periods = PROBE_PERIODS};
	unsigned records = 0;

	for (unsigned attempt = 0; attempt < PROBE_ATTEMPTS && !records; attempt++)
		records = unit_sample(UNIT_PEBS, &sampling).samples;
	if (unit_faulted(unit) || records)
		return;
	unit_conclude(unit, UNIT_STUCK, "no record is written");
	unit_diagnose(unit, FINDING("pebs-not-recorded"), "periods=%u records=0",
		      PROBE_ATTEMPTS * PROBE_PERIODS);
}

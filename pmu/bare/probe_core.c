/* The general and the fixed counters: their state, and what is left for the checks to use. */
#include "lib/format.h"
#include "pmu/bare/survey.h"
#include "pmu/counting.h"

/* CPUID promises reference cycles and slots too, but healthy hosts filter them. */
#define ESSENTIAL_EVENTS (BIT(EVENT_INSTRUCTIONS) | BIT(EVENT_BRANCHES) | BIT(EVENT_CYCLES))

static uint64_t counters_with_an_event(void)
{
	uint64_t counters = 0;

	for (enum event event = 0; event <= EVENT_SLOTS; event++)
		counters |= this_pmu()->caps.events[event].counters;
	return counters;
}

/* Withdraws `counters` from all events, and `events` from all of `group`. Checks use the rest. */
static void withdraw(uint64_t counters, uint64_t events, uint64_t group)
{
	struct pmu *pmu = this_pmu();

	pmu->withdrawn |= counters;
	for (enum event event = 0; event < EVENT_KINDS; event++)
		pmu->caps.events[event].counters &= ~(events & BIT(event) ? group : counters);
}

static void conclude(struct unit *unit, const struct survey *survey)
{
	if (survey->fault.msr && !survey->counting && !(survey->silent & ~survey->faulting)) {
		this_pmu()->fault = survey->fault;
		unit_faulted(unit);
		return;
	}
	format(unit->evidence, sizeof(unit->evidence),
	       "counter=%s event=%s holds_value=%d ~counted=%lu ~interrupts=%u",
	       counter_name(survey->counter), event_name(survey->event), survey->holding != 0,
	       survey->counted, survey->interrupts);
	if (!survey->holding)
		unit_conclude(unit, UNIT_STUCK, "a value written to a counter does not read back");
	else if (!survey->counting)
		unit_conclude(unit, UNIT_STUCK, "the counters hold a value, but count no event");
	else if (!survey->interrupts)
		unit_conclude(unit, UNIT_NO_INTERRUPT,
			      survey->early
				      ? "the counters count, but NMIs come before they overflow"
				      : "the counters count, but no overflow brings an NMI");
}

static struct survey probe_group(struct unit *unit, uint64_t group)
{
	struct pmu *pmu = this_pmu();
	struct survey survey = {0};

	if (pmu->usable & group & counters_with_an_event()) {
		survey = survey_counters(group);
		conclude(unit, &survey);
	} else {
		unit_conclude(unit, UNIT_UNSUPPORTED, "no free counter offers an event to try");
	}
	pmu->usable &= ~group | (unit->state >= UNIT_STUCK ? survey.holding : 0);
	/* Merely running an early counter can slow a guest to a crawl, and no check needs these. */
	pmu->usable &= ~(survey.early & FIXED_COUNTERS);
	pmu->need_ring0 |= survey.need_ring0;
	unit->faulting_counters = survey.faulting & survey.silent;
	unit->mute_counters = survey.mute;
	withdraw(survey.silent | survey.mute | survey.early | survey.need_ring0,
		 survey.refused_events, group);
	return survey;
}

/* VMware keeps leaf 0xA when its counters are off, and marks every event as unavailable. */
static bool conclude_absent(struct unit *unit)
{
	struct pmu *pmu = this_pmu();

	if (counters_with_an_event() & GENERAL_COUNTERS)
		return false;
	pmu->usable &= FIXED_COUNTERS;
	unit_conclude(unit, UNIT_ABSENT, "CPUID lists no %s%s",
		      pmu->caps.general_count ? "events" : "counters",
		      is_guest() ? ": the hypervisor hides the PMU" : "");
	if (is_guest() && !is_amd())
		unit_diagnose(unit, FINDING("named-model-hides-pmu"),
			      "hypervisor=%s version=%u events=0", pmu->cpu.hypervisor,
			      pmu->caps.version);
	return true;
}

/*
 * KVM backs each counter with a perf event of the host's. If that finds no real counter free, the
 * guest's register still holds what is written, and never moves.
 */
static struct finding_id cause_of_stuck(const struct survey *survey)
{
	if (!survey->holding)
		return survey->garbling ? (struct finding_id){NULL} : FINDING("counters-read-zero");
	return traits()->may_lack_a_counter ? FINDING("host-holds-counters")
					    : FINDING("dead-counters");
}

static void probe_core(struct unit *unit)
{
	const struct capabilities *caps = &this_pmu()->caps;

	if (caps->interface == INTERFACE_NETBURST || caps->interface == INTERFACE_NANO) {
		this_pmu()->usable = 0;
		unit_conclude(unit, UNIT_UNSUPPORTED, "%s's counters are not architectural",
			      caps->interface == INTERFACE_NANO ? "VIA Nano" : "Netburst");
		return;
	}
	if (conclude_absent(unit))
		return;
	format(unit->layout, sizeof(unit->layout), "counters=%u width=%u version=%u interface=%s",
	       caps->general_count, caps->general_width, caps->version,
	       interface_name(caps->interface));

	struct survey survey = probe_group(unit, GENERAL_COUNTERS);

	if (unit->state == UNIT_FAULTING)
		unit_diagnose(unit, FINDING("advertised-pmu-faults"), "%s", unit->evidence);
	if (unit->state == UNIT_STUCK)
		unit_diagnose(unit, cause_of_stuck(&survey), "%s", unit->evidence);
	if (unit->state < UNIT_NO_INTERRUPT)
		return;

	/*
	 * Where no host can have filtered it, a silent event stays on offer so that its own check
	 * fails. Instructions are the exception, since other checks need them.
	 */
	uint64_t lost = survey.silent_events &
			(traits()->may_filter_events ? UINT64_MAX : BIT(EVENT_INSTRUCTIONS));

	withdraw(0, lost, GENERAL_COUNTERS);
	unit->dead_counters = survey.silent | survey.mute;
	unit->silent_events = lost & ESSENTIAL_EVENTS;
}
UNIT_DRIVER(core, .probe = probe_core);

/*
 * A fixed counter has only one event, so it takes the general counters to tell a filtered event
 * from a dead counter.
 */
static void judge_fixed(struct unit *unit, const struct survey *survey, uint64_t of_filtered_events)
{
	const struct unit *core = &this_pmu()->units[UNIT_CORE];

	if (unit->state == UNIT_STUCK && core->state == UNIT_STUCK) {
		unit_diagnose(unit, cause_of_stuck(survey), "%s", unit->evidence);
		return;
	}
	unit->silent_events = survey->silent_events & core->silent_events;
	unit->dead_counters = (survey->silent & ~of_filtered_events) | survey->mute;
}

static void probe_fixed(struct unit *unit)
{
	struct pmu *pmu = this_pmu();
	uint64_t of_filtered_events = 0;

	for_each_bit(event, pmu->units[UNIT_CORE].silent_events)
		of_filtered_events |= counters_for(event);
	if (pmu->caps.fixed_count) {
		format(unit->layout, sizeof(unit->layout), "counters=%u width=%u",
		       pmu->caps.fixed_count, pmu->caps.fixed_width);

		struct survey survey = probe_group(unit, FIXED_COUNTERS);

		judge_fixed(unit, &survey, of_filtered_events);
	} else {
		unit_conclude(unit, UNIT_ABSENT,
			      is_amd() ? "AMD has no fixed counters"
				       : "CPUID lists no fixed counters");
	}
	/* Only now is it settled which counter the checks will count instructions on. */
	counting_calibrate();
}
UNIT_DRIVER(fixed, .probe = probe_fixed);

/* Tries the core counters through perf: do they count, and do they interrupt? */
#include <errno.h>

#include "lib/format.h"
#include "lib/string.h"
#include "pmu/counting.h"
#include "pmu/perf/group.h"
#include "pmu/perf/placement.h"
#include "pmu/perf/pmu.h"
#include "pmu/perf/ring.h"
#include "pmu/perf/system.h"

#define PROBE_INSTRUCTIONS 200000
/* Even at the highest IPC, the probe's work lasts several of these periods in cycles. */
#define PROBE_PERIOD   15000
#define PROBE_ATTEMPTS 3

/* Returns 0, or the errno for which the smallest ring buffer was refused. */
static int try_ring(void)
{
	struct perf_event_attr event = core_event(this_pmu()->caps.events[EVENT_BRANCHES].code);

	event.sample_period = PROBE_PERIOD;
	event.context_switch = 1;
	/* Linux has had records of context switches since 4.3. */
	this_perf()->records_switches = group_add(event) == 0;
	event.context_switch = 0;

	int error = group_size() ? 0 : group_add(event);

	if (!error)
		error = ring_map(group_file(0), 1);
	group_close();
	return error;
}

static uint64_t samples_from(unsigned counter, enum event event)
{
	struct sampling sampling = {.counter = counter,
				    .event = event,
				    .period = PROBE_PERIOD,
				    .instructions = PROBE_INSTRUCTIONS,
				    .no_witness = true};
	uint64_t samples = 0;

	for (unsigned attempt = 0; attempt < PROBE_ATTEMPTS && !samples; attempt++)
		samples = sample(sampling).ledger.delivered;
	return samples;
}

static void try_counter(struct unit *unit, unsigned counter, enum event event)
{
	counter_select(counter, event, RING3);

	uint64_t counted = count_once(counter, RING3, PROBE_INSTRUCTIONS);

	counters_reset();

	int refusal = counted ? try_ring() : 0;
	uint64_t samples = counted && !refusal ? samples_from(counter, event) : 0;

	format(unit->evidence, sizeof(unit->evidence),
	       "counter=%s event=%s ~counted=%lu ~interrupts=%lu", counter_name(counter),
	       event_name(event), counted, samples);
	if (perf_disturbance())
		unit_conclude(unit, UNIT_DENIED, "%s", perf_disturbance());
	else if (!counted)
		unit_conclude(unit, UNIT_STUCK, "a counter stays at 0 over %u instructions",
			      PROBE_INSTRUCTIONS);
	else if (refusal == EOPNOTSUPP)
		unit_conclude(unit, UNIT_NO_INTERRUPT, "Linux has no interrupt to sample with");
	else if (refusal)
		unit_conclude(unit, UNIT_DENIED, "it counts, but Linux refuses a ring buffer: %s",
			      strerror(refusal));
	else if (!samples)
		unit_conclude(unit, UNIT_NO_INTERRUPT,
			      "a counter counts, but its overflow brings no sample");
}

static void probe_group(struct unit *unit, uint64_t group)
{
	enum event event = EVENT_INSTRUCTIONS;

	while (event <= EVENT_SLOTS && !(counters_for(event) & group))
		event++;
	if (event <= EVENT_SLOTS)
		try_counter(unit, first_counter(counters_for(event) & group), event);
	else if (this_perf()->held & group)
		unit_conclude(unit, UNIT_DENIED, "others hold all its counters");
	else
		unit_conclude(unit, UNIT_ABSENT, "CPUID or Linux offers no event for its counters");
	if (unit->state < UNIT_NO_INTERRUPT)
		this_pmu()->usable &= ~group;
}

static void diagnose_absence(struct unit *unit)
{
	const struct pmu *pmu = this_pmu();
	bool listed = pmu->caps.events[EVENT_CYCLES].counters & GENERAL_COUNTERS;

	if (!is_guest())
		unit_diagnose(unit, FINDING("linux-has-no-pmu-driver"), "cpuid_counters=%u",
			      pmu->caps.general_count);
	else
		unit_diagnose(unit,
			      listed ? FINDING("guest-has-no-pmu")
				     : FINDING("named-model-hides-pmu"),
			      "hypervisor=%s", pmu->cpu.hypervisor);
}

static void explain_refusal(struct unit *unit)
{
	if (this_perf()->has_driver) {
		unit_conclude(unit, UNIT_DENIED, "perf_event_open: %s",
			      linux_system()->call == CALL_FILTERED
				      ? "a seccomp filter blocks it"
				      : strerror(this_perf()->refusal));
		return;
	}
	unit_conclude(unit, UNIT_ABSENT, "Linux has no hardware events%s",
		      is_guest() ? ": the hypervisor provides no PMU" : "");
	diagnose_absence(unit);
}

static void probe_core(struct unit *unit)
{
	const struct capabilities *caps = &this_pmu()->caps;

	if (this_perf()->refusal) {
		explain_refusal(unit);
		return;
	}
	if (!caps->general_count) {
		unit_conclude(unit, UNIT_UNSUPPORTED, "its counters are not architectural");
		return;
	}
	format(unit->layout, sizeof(unit->layout), "counters=%u width=%u version=%u interface=%s",
	       caps->general_count, caps->general_width, caps->version,
	       interface_name(caps->interface));
	find_free_counters();
	withdraw_silent_counters(unit);
	probe_group(unit, GENERAL_COUNTERS);
	/* Linux drives only counters that held a value at boot. */
	if (unit->state == UNIT_STUCK)
		unit_diagnose(unit,
			      traits()->may_lack_a_counter ? FINDING("host-holds-counters")
							   : FINDING("dead-counters"),
			      "%s holds_value=1", unit->evidence);
	if (unit->state == UNIT_ABSENT)
		diagnose_absence(unit);
}
UNIT_DRIVER(core, .probe = probe_core);

static void probe_fixed(struct unit *unit)
{
	const struct pmu *pmu = this_pmu();
	enum unit_state core = pmu->units[UNIT_CORE].state;

	if (!pmu->caps.fixed_count) {
		unit_conclude(unit, UNIT_ABSENT,
			      is_amd() ? "AMD has no fixed counters"
				       : "CPUID lists no fixed counters");
	} else if (core <= UNIT_UNSUPPORTED) {
		unit_conclude(unit, core, "as for the unit core");
	} else if (pmu->units[UNIT_CORE].silent_events & BIT(EVENT_INSTRUCTIONS)) {
		unit_conclude(unit, UNIT_UNSUPPORTED,
			      "its event is silent on the general counters");
		this_pmu()->usable &= GENERAL_COUNTERS;
	} else {
		format(unit->layout, sizeof(unit->layout), "counters=%u width=%u",
		       pmu->caps.fixed_count, pmu->caps.fixed_width);
		probe_group(unit, FIXED_COUNTERS);
	}
	if (core >= UNIT_NO_INTERRUPT)
		counting_calibrate();
}
UNIT_DRIVER(fixed, .probe = probe_fixed);

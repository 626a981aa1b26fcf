#include "pmu/perf/pmu.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/format.h"
#include "lib/string.h"
#include "pmu/events.h"
#include "pmu/perf/group.h"
#include "pmu/perf/system.h"

/* Debian, Ubuntu and Android refuse every event from this level on. */
#define PARANOID_REFUSES_ALL 3

static _Thread_local struct pmu cpu_pmu;
static _Thread_local struct perf_cpu cpu_perf;
static _Thread_local char disturbance[96];

struct pmu *this_pmu(void)
{
	return &cpu_pmu;
}

struct perf_cpu *this_perf(void)
{
	return &cpu_perf;
}

void perf_disturbed(const char *reason, ...)
{
	if (!*disturbance)
		FORMAT_ARGUMENTS(disturbance, reason);
}

const char *perf_disturbance(void)
{
	return *disturbance ? disturbance : NULL;
}

bool perf_allowed(int error, const char *what)
{
	if (error)
		perf_disturbed("Linux refused %s: %s", what, strerror(error));
	return !error;
}

struct finding_id perf_denial(void)
{
	if (linux_system()->call == CALL_FILTERED)
		return FINDING("seccomp-blocks-perf");
	if (linux_system()->call == CALL_MISSING)
		return FINDING("no-perf-event-open");
	if (cpu_perf.refusal != EACCES && cpu_perf.refusal != EPERM)
		return (struct finding_id){NULL};
	return linux_system()->paranoid >= PARANOID_REFUSES_ALL ? FINDING("perf-event-paranoid")
								: FINDING("policy-blocks-perf");
}

static uint64_t microcode_revision(void)
{
	char text[32];

	return read_line(text, sizeof(text), "/sys/devices/system/cpu/cpu%u/microcode/version",
			 cpu_perf.cpu)
		       ? strtoull(text, NULL, 16)
		       : MICROCODE_UNKNOWN;
}

/*
 * Permission does not depend on the PMU, so a software event tests it even where there is no PMU.
 */
static bool may_open(bool in_ring0, bool whole_cpu)
{
	struct perf_event_attr timer = {
		.type = PERF_TYPE_SOFTWARE, .disabled = 1, .exclude_kernel = !in_ring0};
	int file = perf_open(&timer, whole_cpu, cpu_perf.cpu, -1);

	if (file >= 0)
		close(file);
	return file >= 0;
}

/*
 * Linux has its own event codes for these fixed counters. Which general counters may take the same
 * events depends on the model, so those are not used.
 */
static void keep_to_fixed_counter(struct capabilities *caps, enum event event)
{
	caps->events[event].counters &= FIXED_COUNTERS;
	for_each_bit(counter, caps->events[event].counters)
		caps->events[event].code = fixed_counter_code(counter);
}

/*
 * The event stays open, and never counts. Without one, Linux would claim and release the PMU on all
 * CPUs around each measurement.
 */
static int open_first_event(void)
{
	struct perf_event_attr event = core_event(cpu_pmu.caps.events[EVENT_BRANCHES].code);

	event.disabled = 1;

	int file = perf_open(&event, false, cpu_perf.cpu, -1);

	return file < 0 ? -file : 0;
}

/*
 * An event that counts in guests cannot exist beside a VM with KVM's mediated vPMU: whichever comes
 * second is refused. But on AMD exclude_guest can set HostOnly, and KVM before 5.18 faults on that
 * (commit 9b026073db2f), which leaves the counter at 0. So an AMD guest sets it only if it must.
 */
static int open_beside_guests(void)
{
	cpu_perf.excludes_guests = !is_amd() || !is_guest();

	int refusal = open_first_event();

	if (refusal != EOPNOTSUPP || cpu_perf.excludes_guests)
		return refusal;
	cpu_perf.excludes_guests = true;
	return open_first_event();
}

void pmu_discover(void)
{
	struct pmu *pmu = &cpu_pmu;

	cpu_perf.cpu = (unsigned)sched_getcpu();

	int64_t type = core_device_type(cpu_perf.cpu);

	cpu_perf.core_type = type == NOT_TOLD ? PERF_TYPE_RAW : (uint32_t)type;
	pmu->cpu = identity_decode(cpuid);
	pmu->caps = capabilities_decode(&pmu->cpu, cpuid);
	/* Unless the CPU can make CPUID fault, a program in a PV domain reads the real CPUID. */
	if (linux_system()->is_xen_pv) {
		pmu->cpu.is_guest = true;
		pmu->cpu.hypervisor = "xen";
	}
	keep_to_fixed_counter(&pmu->caps, EVENT_REFERENCE_CYCLES);
	keep_to_fixed_counter(&pmu->caps, EVENT_SLOTS);
	pmu->microcode = microcode_revision();
	pmu->traits = traits_beneath(&pmu->cpu);
	pmu->traits.shares_cpu = true;
	pmu->traits.is_a_process = true;
	pmu->traits.kernel_in_ring3 = linux_system()->is_xen_pv;
	pmu->traits.counts_ring0 = may_open(true, false);
	cpu_perf.sees_whole_cpu = may_open(true, true);
	cpu_perf.refusal = open_beside_guests();
	/* sysfs, if mounted, shows the driver even to a user who may open no event. */
	cpu_perf.has_driver =
		!cpu_perf.refusal || (cpu_perf.refusal != ENOENT &&
				      (type != NOT_TOLD || device_type("software") == NOT_TOLD));
}

void pmu_quiesce(void)
{
	counters_reset();
}

bool perf_denies(struct unit *unit)
{
	const struct unit *core = &this_pmu()->units[UNIT_CORE];

	if (core->state == UNIT_DENIED)
		unit_conclude(unit, UNIT_DENIED, "it takes the core counters, which are denied");
	return core->state == UNIT_DENIED;
}

void perf_excuse_if_disturbed(struct unit *unit)
{
	if (unit->state != UNIT_STUCK || !perf_disturbance())
		return;
	unit_conclude(unit, UNIT_DENIED, "%s", perf_disturbance());
	unit->finding = (struct finding_id){0};
}

const char *pmu_interference(bool failed)
{
	static _Thread_local char reason[sizeof(disturbance)];

	(void)failed;
	if (sched_getcpu() != (int)cpu_perf.cpu)
		perf_disturbed("Linux moved the thread off its CPU");
	memcpy(reason, disturbance, sizeof(reason));
	*disturbance = '\0';
	return *reason ? reason : NULL;
}

#include "harness/runner.h"

#include "harness/keys.h"
#include "harness/merge.h"
#include "harness/plan.h"
#include "harness/platform.h"
#include "harness/report.h"
#include "pmu/driver.h"

/*
 * No check takes nearly this long on silicon. It allows for a crowded hypervisor, or the longest
 * period.
 */
#define CHECK_TIMEOUT_US   (by_effort(60, 60, 240) * 1000000UL)
#define CLEANUP_TIMEOUT_US 5000000
/* The clock runs on while a VM is paused, and a person decides for how long. */
#define DISTURBED_TIMEOUT_US (1000000UL * 60 * 60 * 24)

/*
 * A job is work for every CPU: `run` under a guard, and then `afterwards`, even if `run` was
 * abandoned.
 */
struct job {
	const struct declaration *declaration;
	enum unit_kind unit;
	void (*run)(void *job);
	void (*afterwards)(const struct job *job, const char *failure);
};

static struct check *current_check(void)
{
	return platform_check(platform_cpu());
}

static uint64_t timeout_us(const struct job *job)
{
	return job->declaration && job->declaration->needs & ON_REQUEST ? DISTURBED_TIMEOUT_US
									: CHECK_TIMEOUT_US;
}

static void quiesce(void *unused)
{
	(void)unused;
	pmu_quiesce();
}

static void work_on(void *argument)
{
	struct job *job = argument;
	struct check *check = current_check();
	char failure[FAILURE_SIZE];

	check_begin(check, job->declaration);
	pmu_forget_fault();

	bool finished = platform_guard(job->run, job, timeout_us(job), failure);

	job->afterwards(job, finished ? NULL : failure);
	platform_guard(quiesce, NULL, CLEANUP_TIMEOUT_US, failure);

	const char *interference = pmu_interference(check->verdict == VERDICT_FAIL);

	if (interference && job->declaration) {
		check_begin(check, job->declaration);
		inconclusive(check, "%s", interference);
	}
	check->records.class = this_pmu()->cpu.core_type << 1 | (check->verdict >= VERDICT_FAIL);
}

/* Runs a job and prints its records. Returns false if a CPU never came back from it. */
static bool perform(struct job *job)
{
	static struct records *by_cpu[MAX_CPUS];
	unsigned cpus = 0;
	bool all_returned = platform_run_on_all(work_on, job, timeout_us(job) + CLEANUP_TIMEOUT_US);

	for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++) {
		by_cpu[cpu] = platform_cpu_is_online(cpu) ? &platform_check(cpu)->records : NULL;
		cpus = by_cpu[cpu] ? cpu + 1 : cpus;
	}
	merge_records(by_cpu, cpus, report_record);
	if (job->declaration)
		describe_keys(job->declaration, by_cpu, cpus, output_line);
	return all_returned;
}

static void discover(void *job)
{
	(void)job;
	pmu_discover();
}

static void after_discovery(const struct job *job, const char *failure)
{
	(void)job;
	if (failure)
		bail_out("CPU %u could not read its PMU: %s", platform_cpu(), failure);
	describe_cpu(&current_check()->records);
}

/* Each CPU's instance of the shared unit that is being probed. */
static uint32_t instances[MAX_CPUS];
static unsigned leader;

static void find_instance(void *job)
{
	instances[platform_cpu()] = unit_instance(((const struct job *)job)->unit);
}

/* The leader drives its own instance. Every other instance is driven by its first CPU. */
static bool drives_its_instance(unsigned cpu)
{
	for (unsigned other = 0; other < cpu && cpu != leader; other++) {
		if (platform_cpu_is_online(other) && instances[other] == instances[cpu])
			return false;
	}
	return cpu == leader || instances[cpu] != instances[leader];
}

static void probe(void *job)
{
	enum unit_kind kind = ((const struct job *)job)->unit;

	if (unit_is_shared(kind) && !drives_its_instance(platform_cpu()))
		this_pmu()->units[kind].left_to_another = true;
	else
		unit_probe(kind);
}

static void after_probe(const struct job *job, const char *failure)
{
	struct unit *unit = &this_pmu()->units[job->unit];

	if (failure)
		unit_conclude(unit, UNIT_FAULTING, "trying it ended: %s", failure);
	if (!unit->left_to_another)
		describe_unit(&current_check()->records, job->unit);
}

static void probe_units(void)
{
	leader = platform_cpu();
	for (enum unit_kind unit = UNIT_CORE; unit < UNIT_KINDS; unit++) {
		output_flush();
		unit_prepare(unit);
		if (unit_is_shared(unit))
			platform_run_on_all(find_instance, &(struct job){.unit = unit},
					    CLEANUP_TIMEOUT_US);
		perform(&(struct job){.unit = unit, .run = probe, .afterwards = after_probe});
	}
}

static void execute(void *job)
{
	const struct declaration *declaration = ((const struct job *)job)->declaration;

	if (needs_met(current_check(), declaration->needs))
		declaration->run(current_check());
}

static void blame_fault(struct check *check, const struct msr_fault *fault)
{
	if (check->declaration->kind == KIND_observation) {
		inconclusive(check, "MSR %#x faults", fault->msr);
		return;
	}
	subject(check, "msr=%#x value=0x%lx", fault->msr, fault->value);
	expect_eq(check, fault->writing ? "faults of a legal write" : "faults of a legal read", 1,
		  0);
}

static void after_check(const struct job *job, const char *failure)
{
	struct check *check = current_check();
	const struct msr_fault *fault = &this_pmu()->fault;

	(void)job;
	if (failure)
		check_conclude(check, VERDICT_ERROR, failure);
	if (check->records.overflowed)
		check_conclude(check, VERDICT_ERROR, "its records do not fit");
	if (fault->msr)
		blame_fault(check, fault);
	check_end(check);
}

static void run_check(const struct declaration *declaration)
{
	struct job job = {
		.declaration = declaration,
		.run = execute,
		.afterwards = after_check,
	};
	struct check *worst = current_check();

	report_begin(declaration);
	if (!perform(&job))
		check_conclude(worst, VERDICT_ERROR, "a CPU did not come back");
	for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++) {
		if (platform_cpu_is_online(cpu) && platform_check(cpu)->verdict > worst->verdict)
			worst = platform_check(cpu);
	}
	report_result(worst);
}

const struct outcome *run_checks(const struct declaration *question)
{
	const struct plan *plan = plan_checks(question);
	unsigned next = 0;

	report_header(plan->count);
	perform(&(struct job){.run = discover, .afterwards = after_discovery});
	/*
	 * The units are probed after the self-tests, so that a failure in a probe is the PMU's and
	 * not ours.
	 */
	while (next < plan->count && plan->checks[next]->kind == KIND_selftest)
		run_check(plan->checks[next++]);
	probe_units();
	while (next < plan->count)
		run_check(plan->checks[next++]);
	report_end();
	return run_outcome();
}

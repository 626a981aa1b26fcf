#include "linux/threads.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "harness/check.h"
#include "harness/platform.h"
#include "pmu/perf/system.h"

#define STACK_SIZE (512 * KIB)
/* A CPU that a real-time task keeps to itself for this long is left out. */
#define START_TIMEOUT_US 3000000
#define WAIT_STEP_US	 100000
/*
 * Linux supports at most this many CPUs. sched_getaffinity() refuses a mask smaller than Linux's.
 */
#define LINUX_MAX_CPUS 8192

struct cpu {
	bool online;
	unsigned jobs_done;
	struct check *check;
};

static struct cpu cpus[MAX_CPUS];
static unsigned cpu_count;
static _Thread_local unsigned own_cpu;

/* All that follows is under this lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_posted = PTHREAD_COND_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static struct {
	void (*function)(void *);
	void *argument;
	unsigned number, workers, returned;
	unsigned meetings, waiting;
} job;

unsigned platform_cpu(void)
{
	return own_cpu;
}

unsigned platform_cpu_count(void)
{
	return cpu_count;
}

bool platform_cpu_is_online(unsigned cpu)
{
	return cpus[cpu].online;
}

struct check *platform_check(unsigned cpu)
{
	return cpus[cpu].check;
}

unsigned cpus_found(void)
{
	return (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
}

/*
 * Returns false once `*left_us` is used up. The wait goes in short steps, so that time for which
 * the process is suspended does not count.
 */
static bool wait_for_progress(uint64_t *left_us)
{
	struct timespec until;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_nsec += WAIT_STEP_US * 1000L;
	until.tv_sec += until.tv_nsec / 1000000000;
	until.tv_nsec %= 1000000000;
	if (pthread_cond_clockwait(&progress, &lock, CLOCK_MONOTONIC, &until))
		*left_us -= MIN(*left_us, WAIT_STEP_US);
	return *left_us != 0;
}

/* The lock is held on entry and on return. */
static void do_job(void)
{
	void (*function)(void *) = job.function;
	void *argument = job.argument;

	pthread_mutex_unlock(&lock);
	function(argument);
	pthread_mutex_lock(&lock);
	cpus[own_cpu].jobs_done++;
	job.returned += cpus[own_cpu].online;
	if (job.waiting || job.returned == job.workers)
		pthread_cond_broadcast(&progress);
}

static void *serve(void *cpu)
{
	struct cpu *own = cpu;

	own_cpu = (unsigned)(own - cpus);
	pthread_mutex_lock(&lock);
	while (own->online) {
		if (own->jobs_done == job.number)
			pthread_cond_wait(&job_posted, &lock);
		else
			do_job();
	}
	pthread_mutex_unlock(&lock);
	/* The thread must not exit, since the run's outcome points into its storage. */
	for (;;)
		pause();
	return NULL;
}

static unsigned count_online(void)
{
	unsigned count = 0;

	for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++)
		count += cpus[cpu].online;
	return count;
}

bool platform_run_on_all(void (*function)(void *), void *argument, uint64_t timeout_us)
{
	pthread_mutex_lock(&lock);
	job = (typeof(job)){function, argument, job.number + 1, .workers = count_online()};
	pthread_cond_broadcast(&job_posted);
	do_job();
	while (job.returned < job.workers && wait_for_progress(&timeout_us))
		;
	for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++)
		cpus[cpu].online &= cpus[cpu].jobs_done == job.number;

	bool all_returned = job.returned == job.workers;

	pthread_mutex_unlock(&lock);
	return all_returned;
}

bool platform_barrier(uint64_t timeout_us)
{
	pthread_mutex_lock(&lock);

	unsigned meeting = job.meetings;

	if (++job.waiting == job.workers) {
		job.meetings++;
		job.waiting = 0;
		pthread_cond_broadcast(&progress);
	}
	while (job.meetings == meeting && !job.returned && wait_for_progress(&timeout_us))
		;

	bool met = job.meetings != meeting;

	job.waiting -= !met;
	pthread_mutex_unlock(&lock);
	return met;
}

/* Returns false if the process may no longer use that CPU. */
static bool start_on(unsigned cpu, bool leads)
{
	cpu_set_t only;
	pthread_attr_t attributes;
	pthread_t thread;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	cpus[cpu] = (struct cpu){.online = true, .check = calloc(1, sizeof(struct check))};
	if (!cpus[cpu].check)
		give_up_if_short(ENOMEM);
	if (leads) {
		own_cpu = cpu;
		return sched_setaffinity(0, sizeof(only), &only) == 0;
	}
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setaffinity_np(&attributes, sizeof(only), &only);

	int error = pthread_create(&thread, &attributes, serve, &cpus[cpu]);

	pthread_attr_destroy(&attributes);
	/* EAGAIN is also the answer when there is no room for a stack. */
	if (error)
		give_up_unless_room_for(STACK_SIZE);
	give_up_if_short_of_tasks(error);
	return !error;
}

static void answer_roll_call(void *unused)
{
	(void)unused;
}

const char *threads_start(unsigned most)
{
	cpu_set_t allowed[LINUX_MAX_CPUS / CPU_SETSIZE];
	unsigned started = 0;

	if (sched_getaffinity(0, sizeof(allowed), allowed) != 0)
		return "Linux does not tell which CPUs this process may use";
	for (unsigned cpu = 0; cpu < MAX_CPUS && started < most; cpu++) {
		if (!CPU_ISSET_S(cpu, sizeof(allowed), allowed))
			continue;
		if (start_on(cpu, !started))
			started++;
		else
			cpus[cpu].online = false;
	}
	if (!started)
		return "Linux does not let this process keep to one of the first 1,024 CPUs";
	platform_run_on_all(answer_roll_call, NULL, START_TIMEOUT_US);
	cpu_count = count_online();
	return NULL;
}

/* Threads that overflow in step each signal the process. It prints how many signals came. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define THREADS 4
#define PERIOD	1000000
#define PERIODS 10

static atomic_int signals, next_cpu;
static pthread_barrier_t start;

static void count(int number)
{
	(void)number;
	signals++;
}

static void *work(void *unused)
{
	long laps = PERIODS * PERIOD / 2 + PERIOD / 4;
	int cpu = next_cpu++;
	cpu_set_t own;

	/* While the receiver waits for a CPU that it shares, signals merge on any machine. */
	CPU_ZERO(&own);
	CPU_SET(cpu, &own);
	sched_setaffinity(0, sizeof(own), &own);
	pthread_barrier_wait(&start);
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(laps));
	return unused;
}

int main(void)
{
	struct perf_event_attr attributes = {.size = sizeof(attributes),
					     .config = PERF_COUNT_HW_INSTRUCTIONS,
					     .sample_period = PERIOD,
					     .exclude_kernel = 1,
					     .inherit = 1};
	int event = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
	pthread_t threads[THREADS - 1];

	signal(SIGIO, count);
	fcntl(event, F_SETFL, O_ASYNC);
	fcntl(event, F_SETOWN, getpid());
	pthread_barrier_init(&start, NULL, THREADS);
	for (int i = 0; i < THREADS - 1; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	work(NULL);
	for (int i = 0; i < THREADS - 1; i++)
		pthread_join(threads[i], NULL);
	printf("%d\n", signals);
}

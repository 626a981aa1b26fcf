/*
 * platform_guard() uses signals here. Its limit is on the thread's CPU time, so a busy machine
 * causes no timeout.
 */
#include <setjmp.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "harness/platform.h"
#include "lib/format.h"
#include "lib/string.h"

#define TIMEOUT_SIGNAL SIGVTALRM

/* This leads out of the innermost guard, and is NULL outside any. */
static _Thread_local sigjmp_buf *volatile way_out;

static void leave(int number)
{
	if (way_out)
		siglongjmp(*way_out, number);
	if (number != TIMEOUT_SIGNAL) {
		(void)signal(number, SIG_DFL);
		(void)raise(number);
	}
}

/*
 * Returns the thread's timer, or NULL if Linux gives none. Only the leader's timeout in
 * platform_run_on_all() then catches a hang.
 */
static timer_t *prepare_thread(void)
{
	static const int caught[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS, TIMEOUT_SIGNAL};
	static _Thread_local bool prepared, has_timer;
	static _Thread_local timer_t timer;

	if (!prepared) {
		struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
					 .sigev_signo = TIMEOUT_SIGNAL,
					 ._sigev_un._tid = gettid()};
		sigset_t none;

		for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
			sigaction(caught[i], &(struct sigaction){.sa_handler = leave}, NULL);
		sigemptyset(&none);
		pthread_sigmask(SIG_SETMASK, &none, NULL);
		has_timer = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0;
		prepared = true;
	}
	return has_timer ? &timer : NULL;
}

bool platform_guard(void (*function)(void *), void *argument, uint64_t timeout_us,
		    char failure[FAILURE_SIZE])
{
	timer_t *timer = prepare_thread();
	struct itimerspec limit = {
		.it_value = {(time_t)(timeout_us / 1000000), (long)(timeout_us % 1000000) * 1000}};

	if (timer)
		timer_settime(*timer, 0, &limit, NULL);

	sigjmp_buf *outer = way_out;
	sigjmp_buf own;
	int number = sigsetjmp(own, true);

	way_out = number ? outer : &own;
	if (!number)
		function(argument);
	else
		format(failure, FAILURE_SIZE, "%s",
		       number == TIMEOUT_SIGNAL ? "it ran out of time" : strsignal(number));
	way_out = outer;
	return !number;
}

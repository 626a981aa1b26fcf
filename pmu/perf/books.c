#include "pmu/perf/books.h"

static uint64_t next_boundary(const struct books *books)
{
	return books->period_start + books->period;
}

/* Returns how many periods ended between the start of the running period and `count`. */
static uint64_t boundaries_until(const struct books *books, uint64_t count)
{
	return count < books->period_start ? 0 : (count - books->period_start) / books->period;
}

/*
 * A PMI that is on its way when the thread is switched out finds its event stopped, and makes no
 * sample. That can cost each switch one sample, and no more.
 */
static bool switches_explain(const struct books *books, uint64_t missing)
{
	return missing <= books->switches;
}

/*
 * Where skid outlasts a period, more periods can end while the PMI that a switch drops is on its
 * way, and again before the next PMI. The allowance is the largest skid that this run has shown.
 */
static bool switches_and_skid_explain(const struct books *books, uint64_t count)
{
	uint64_t skid = books->ledger.max_skid;

	return books->switches && skid >= books->period / 2 &&
	       count - next_boundary(books) <= books->switches * (books->period + skid) + skid;
}

static void deliver(struct books *books, uint64_t count, uint64_t overshoot, uint64_t rip)
{
	struct ledger *ledger = &books->ledger;

	if (ledger->delivered < books->capacity)
		books->samples[ledger->delivered] = (struct pmi_sample){overshoot, rip};
	ledger->delivered++;
	ledger->late += count > books->sampler_count;
	ledger->max_skid = MAX(ledger->max_skid, overshoot);
}

/* Linux begins a whole new period if the counter overshot by a period or more. */
static void restart_period(struct books *books, uint64_t count)
{
	if (count <= books->sampler_count)
		books->slipped += (count - books->period_start) % books->period;
	books->period_start = count;
}

void books_add_sample(struct books *books, uint64_t count, uint64_t rip)
{
	struct ledger *ledger = &books->ledger;
	uint64_t ended = boundaries_until(books, count);
	uint64_t in_the_work = boundaries_until(books, MIN(count, books->sampler_count));

	if (next_boundary(books) > books->sampler_count && count >= books->sampler_count)
		return;
	if (!ended && books->phase_is_lost) {
		deliver(books, count, 0, rip);
		books->period_start += books->period;
	} else if (!ended) {
		ledger->duplicate++;
	} else if (switches_explain(books, ended - 1)) {
		books->period_start += ended * books->period;
		ledger->preempted += MIN(ended - 1, in_the_work);
		if (in_the_work == ended)
			deliver(books, count, count - books->period_start, rip);
	} else if (books->switches) {
		/* The counter stayed wrapped until Linux reloaded it, at a switch. */
		*(switches_and_skid_explain(books, count) ? &ledger->preempted : &ledger->lost) +=
			in_the_work - 1;
		deliver(books, count, 0, rip);
		restart_period(books, count);
		books->phase_is_lost = true;
	} else {
		ledger->merged += in_the_work - 1;
		deliver(books, count, count - next_boundary(books), rip);
		restart_period(books, count);
		books->phase_is_lost = false;
	}
	books->switches = 0;
}

void books_add_switch(struct books *books)
{
	books->switches++;
}

void books_add_throttle(struct books *books)
{
	books->was_throttled = true;
}

bool books_await_sample(const struct books *books)
{
	return next_boundary(books) <= books->sampler_count;
}

struct ledger books_close(struct books *books, bool ran_out_of_room)
{
	struct ledger ledger = books->ledger;
	uint64_t unserved = boundaries_until(books, books->sampler_count);

	if (ran_out_of_room)
		ledger.unrecorded = unserved;
	else if (switches_explain(books, unserved) ||
		 switches_and_skid_explain(books, books->sampler_count))
		ledger.preempted += unserved;
	else
		ledger.lost += unserved;

	ledger.counted = books->has_witness ? books->witness_count : books->sampler_count;

	/* A throttle's record may be among those that found no room. */
	ledger.has_gaps = books->was_throttled || ran_out_of_room;

	/* Since Linux 6.16, throttling stops the witness too. The work's length then stands in. */
	if (ledger.has_gaps)
		ledger.counted = MAX(ledger.counted, books->known_events);
	ledger.excess = (int64_t)(ledger.counted - books->known_events);
	ledger.expected = (ledger.counted - MIN(books->slipped, ledger.counted)) / books->period;

	uint64_t while_running = (books->sampler_count - books->slipped) / books->period;

	if (ledger.has_gaps && ledger.expected > while_running)
		*(books->was_throttled ? &ledger.throttled : &ledger.unrecorded) +=
			ledger.expected - while_running;
	return ledger;
}

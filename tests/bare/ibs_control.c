/* Stopping, restarting and re-arming IBS. */
#include "harness/ibs_audit.h"
#include "pmu/bare/ibs.h"

#define STOP_PERIOD 0x400
/* The work between a start and a stop cannot bring this many samples. */
#define UNTIL_STOPPED 1000
/* This many iterations take two periods. */
#define STOP_ITERATIONS (2 * STOP_PERIOD / MIXED_INSTRUCTIONS)

struct stop_tally {
	unsigned stops, followed_by_nmi, most_nmis, samples_after, silent_starts;
};

/* Each round stops at another point of the period, so that some stops meet a tagged op. */
static void start_and_stop(struct ibs_session *session, enum ibs_unit unit,
			   struct stop_tally *tally)
{
	struct ibs_stream *stream = &session->streams[unit];

	*stream = (struct ibs_stream){.period = STOP_PERIOD, .wanted = 1};
	ibs_start(session, unit);
	ibs_collect(session, unit);
	tally->silent_starts += !stream->samples;
	ibs_stop(session, unit);
	delivery_settle();

	stream->wanted = UNTIL_STOPPED;
	ibs_start(session, unit);
	ibs_work(1 + tally->stops * 13 % (STOP_ITERATIONS / 2));

	unsigned before = session->nmis.empty;

	ibs_stop(session, unit);
	delivery_settle();

	unsigned nmis = session->nmis.empty - before;

	tally->stops++;
	tally->followed_by_nmi += nmis != 0;
	tally->most_nmis = MAX(tally->most_nmis, nmis);
}

/* An op tagged just before the stop may still set the valid bit, so the unit is stopped again. */
static bool samples_when_stopped(struct ibs_session *session, enum ibs_unit unit)
{
	ibs_stop(session, unit);
	delivery_settle();

	unsigned nmis = session->nmis.total;

	ibs_work((uint64_t)16 * STOP_PERIOD);
	return ibs_sample_is_valid(unit) || session->nmis.total != nmis;
}

static void expect_clean_stops(struct check *check, enum ibs_unit unit)
{
	struct ibs_session session = {0};
	struct stop_tally tally = {0};

	ibs_open(&session);
	while (tally.stops < by_effort(unit == IBS_OP ? 16 : 4, 40, 2000))
		start_and_stop(&session, unit, &tally);
	tally.samples_after = samples_when_stopped(&session, unit);
	ibs_close(&session);

	subject(check, "unit=%s", ibs_unit_name(unit));
	record(check, "stops=%u ~late=%u samples_after=%u silent_starts=%u", tally.stops,
	       tally.followed_by_nmi, tally.samples_after, tally.silent_starts);
	expect_eq(check, "restarts that gave no sample", tally.silent_starts, 0);
	if (expect_eq(check, "samples while stopped", tally.samples_after, 0) &&
	    expect_at_most(check, "NMIs after one stop", tally.most_nmis, ibs_stop_writes(unit)) &&
	    tally.followed_by_nmi)
		finding(check, "ibs-late-nmi-after-stop", "unit=%s stops=%u ~late=%u",
			ibs_unit_name(unit), tally.stops, tally.followed_by_nmi);
}

/*
 * Linux stops and restarts IBS at each context switch. An op that was tagged just before the stop
 * still raises its NMI, but the stop has cleared the valid bit, so the handler finds nothing. Linux
 * claims one such NMI after each stop, and we allow it too. The check fails on more NMIs than
 * stopping writes, on a sample while stopped, or on a restart that gives no sample.
 */
static void ibs_stop_restart(struct check *check)
{
	expect_clean_stops(check, IBS_OP);
	if (unit_works(UNIT_IBS_FETCH))
		expect_clean_stops(check, IBS_FETCH);
}
REQUIREMENT(ibs_stop_restart, ibs, NEEDS_UNIT(IBS_OP),
	    "A stopped unit takes no samples, falls silent, and starts again",
	    "Linux, perf_ibs_stop() and perf_ibs_handle_irq()");

#define REARMS 4

static struct ibs_stream fetch_with_rearm(struct check *check, bool one_write)
{
	struct ibs_session session = {0};

	session.streams[IBS_FETCH] = (struct ibs_stream){
		.period = STOP_PERIOD, .wanted = REARMS, .rearm_in_one_write = one_write};
	ibs_perform(&session, IBS_FETCH);
	record(check, "mode=%s expected=%d ~samples=%u", one_write ? "one_write" : "two_writes",
	       REARMS, session.streams[IBS_FETCH].samples);
	return session.streams[IBS_FETCH];
}

/*
 * On families 16h to 18h the fetch count is loaded only as the enable bit rises. A handler that
 * re-arms in one write, with the bit set throughout, gets one sample and no more. Linux clears the
 * register first. We try both ways.
 */
static void ibs_fetch_rearm(struct check *check)
{
	struct ibs_stream two = fetch_with_rearm(check, false);
	struct ibs_stream one = fetch_with_rearm(check, true);

	if (two.samples != REARMS)
		inconclusive(check, "sampling stops even when re-armed in two writes");
	else if (one.samples == 1 && !one.stalled)
		finding(check, "ibs-fetch-count-not-reset",
			"samples_one_write=1 samples_two_writes=%d", REARMS);
}
OBSERVATION(ibs_fetch_rearm, ibs, NEEDS_UNIT(IBS_FETCH),
	    "Whether fetch sampling goes on when re-armed without clearing its enable bit");

#define STORM 32

/*
 * APM: clearing IbsOpEn stops the unit. Linux stops it so after family 10h, and claims one NMI. On
 * family 10h, a stop while an op is tagged can raise an interrupt that nothing clears (erratum
 * 420): NMIs without end and with no valid bit. We stop at many points of the period, and mask a
 * storm.
 */
static void ibs_stop_in_one_write(struct check *check)
{
	unsigned most_nmis = 0;
	unsigned stops = 0;

	for (; stops < by_effort(8, 32, 2000) && most_nmis < STORM; stops++) {
		struct ibs_session session = {.nmis.empty_cap = STORM};

		session.streams[IBS_OP] =
			(struct ibs_stream){.period = STOP_PERIOD, .wanted = UNTIL_STOPPED};
		ibs_open(&session);
		ibs_start(&session, IBS_OP);
		ibs_work(1 + stops * 13 % STOP_ITERATIONS);
		ibs_stop_carelessly(&session, IBS_OP);
		delivery_settle();
		ibs_close(&session);
		most_nmis = MAX(most_nmis, session.nmis.empty);
	}
	record(check, "~stops=%u ~most_nmis=%u", stops, most_nmis);
	if (most_nmis >= STORM)
		finding(check, "ibs-interrupt-not-clearable", "~stops=%u ~nmis=%u", stops,
			most_nmis);
	if (most_nmis <= 1 || !excused_by(check, ERRATUM_IBS_STOP))
		expect_at_most(check, "NMIs after one stop", most_nmis, 1);
}
REQUIREMENT(ibs_stop_in_one_write, hazardous, NEEDS_UNIT(IBS_OP),
	    "Clearing the enable bit alone brings at most one NMI",
	    "APM, IbsOpEn; Linux, perf_ibs_disable_event()");

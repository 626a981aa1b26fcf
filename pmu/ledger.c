#include "pmu/ledger.h"

struct ledger ledger_close(const struct ledger_readings *readings)
{
	uint64_t period = readings->period;
	uint64_t into_period = (uint64_t)readings->position + period;
	uint64_t skipped_zeros = 0;
	struct ledger ledger = {
		.delivered = readings->delivered,
		.merged = readings->merged,
		.late = readings->late,
		.duplicate = readings->duplicate,
		.spurious = readings->spurious,
	};

	for (uint64_t i = 0; i < readings->delivered; i++) {
		ledger.max_skid = MAX(ledger.max_skid, readings->samples[i].overshoot);
		skipped_zeros += readings->may_skip_zero && readings->samples[i].overshoot == 1;
	}
	if (readings->position >= 0) {
		/* No handler reloaded the counter, so no later period interrupted either. */
		ledger.lost = 1 + (uint64_t)readings->position / period;
		into_period = (uint64_t)readings->position % period;
	} else if ((uint64_t)-readings->position > period && ledger.merged) {
		/*
		 * The handler booked a period as merged because its end was too close to reload
		 * for, but the work finished before that end.
		 */
		ledger.merged--;
		into_period += period;
	}

	uint64_t by_sampler =
		(ledger.delivered + ledger.merged + ledger.lost) * period + into_period;

	ledger.counted = readings->has_witness ? readings->witness : by_sampler;
	ledger.excess = (int64_t)(ledger.counted - readings->known_events);
	/* Each skipped zero puts the sampler one event ahead of the witness, and no more. */
	uint64_t lead = by_sampler > ledger.counted ? by_sampler - ledger.counted : 0;

	ledger.expected = (ledger.counted + MIN(lead, skipped_zeros)) / period;
	return ledger;
}

uint64_t ledger_booked(const struct ledger *ledger)
{
	return ledger->delivered + ledger->merged + ledger->lost + ledger->throttled +
	       ledger->preempted + ledger->unrecorded;
}

void ledger_add(struct ledger *sum, const struct ledger *run)
{
	sum->expected += run->expected;
	sum->delivered += run->delivered;
	sum->merged += run->merged;
	sum->lost += run->lost;
	sum->late += run->late;
	sum->duplicate += run->duplicate;
	sum->spurious += run->spurious;
	sum->preempted += run->preempted;
	sum->counted += run->counted;
	sum->excess += run->excess;
	sum->max_skid = MAX(sum->max_skid, run->max_skid);
}

bool ledger_balances(const struct ledger *ledger)
{
	return ledger->expected == ledger_booked(ledger);
}

static bool interrupts_are_right(const struct ledger *ledger)
{
	return !ledger->lost && !ledger->duplicate && !ledger->spurious;
}

bool ledger_is_clean(const struct ledger *ledger)
{
	return interrupts_are_right(ledger) && ledger_balances(ledger) && ledger->excess >= 0;
}

bool ledger_shows_stall(const struct ledger *ledger)
{
	return interrupts_are_right(ledger) &&
	       (ledger->excess < 0 || ledger->expected > ledger_booked(ledger));
}

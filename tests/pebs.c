/* PEBS: the CPU writes a record for each period into memory, with no interrupt. */
#include "pmu/pebs.h"
#include "harness/unit_check.h"

/*
 * KVM offers PEBS from Ice Lake servers on, and programs a counter of the host for it. If the host
 * picks another counter than the guest did, or uses PEBS itself, the guest's buffer stays empty and
 * nothing tells it why. A unit that CPUID lists must work in a guest too.
 */
static void pebs_works(struct check *check)
{
	expect_unit_works_if_present(check, UNIT_PEBS);
}
REQUIREMENT(pebs_works, precise, NEEDS_NOTHING, "PEBS, where it is listed, writes records",
	    "SDM, Processor Event-Based Sampling");

struct pebs_account {
	unsigned expected, recorded;
	/* Each run adds to these apart, so that a surplus cannot hide a loss. */
	unsigned lost, surplus;
	unsigned outside; /* This many records have an address outside the work. */
	unsigned with_registers, wrong_registers;
	uint64_t laps_left; /* The latest record of this run had this loop count. */
};

static bool book_record(const struct precise_sample *sample, void *context)
{
	struct pebs_account *account = context;

	account->outside +=
		sample->address < (uintptr_t)mixed_start || sample->address >= (uintptr_t)mixed_end;
	if (!sample->has_arguments)
		return false;
	account->with_registers++;
	account->wrong_registers += sample->buffer != (uintptr_t)this_pmu()->mixed_buffer ||
				    sample->laps_left >= account->laps_left;
	account->laps_left = sample->laps_left;
	return false;
}

static struct pebs_account take_account(unsigned runs)
{
	struct pebs_account account = {0};
	const struct precise_sampling sampling = {.period = PEBS_PERIOD,
						  .periods = PEBS_PERIODS,
						  .take = book_record,
						  .context = &account};

	for (unsigned i = 0; i < runs; i++) {
		account.laps_left = (uint64_t)PEBS_PERIOD * PEBS_PERIODS;

		struct precise_run run = unit_sample(UNIT_PEBS, &sampling);

		account.expected += run.wanted;
		account.recorded += run.samples;
		account.lost += run.wanted - MIN(run.wanted, run.samples);
		account.surplus += run.samples - MIN(run.wanted, run.samples);
	}
	return account;
}

/*
 * The work's length is known, and with it the number of periods. The CPU reloads the counter
 * itself, so a record that is not written leaves no trace, and a profile is simply thinner.
 */
static void pebs_every_n(struct check *check)
{
	struct pebs_account account;

	do
		account = take_account(by_effort(1, 4, 64));
	while (retry(check, account.lost || account.surplus, ATTEMPTS));
	record(check, "period=%u expected=%u recorded=%u lost=%u surplus=%u", PEBS_PERIOD,
	       account.expected, account.recorded, account.lost, account.surplus);
	if (!expect_eq(check, "periods with no record", account.lost, 0))
		finding(check, "pebs-records-lost", "expected=%u ~lost=%u", account.expected,
			account.lost);
	expect_eq(check, "records with no period", account.surplus, 0);
}
REQUIREMENT(pebs_every_n, precise, NEEDS_UNIT(PEBS) | NEEDS_NO_DROPS,
	    "Every period leaves one PEBS record", "SDM, Processor Event-Based Sampling");

/*
 * SDM: a record has the address of the instruction that caused the event, or before Haswell of the
 * next one, and the registers as that instruction left them. The work counts its laps down in RDI
 * and keeps its buffer in RSI. Only ring 3 counts, so no other code can be sampled, but errata
 * let an interrupt or an SMI spoil a record.
 */
static void pebs_contents(struct check *check)
{
	struct pebs_account account;

	do
		account = take_account(by_effort(1, 2, 16));
	while (retry(check, account.outside || account.wrong_registers, ATTEMPTS));
	record(check, "~records=%u outside=%u ~with_registers=%u wrong_registers=%u",
	       account.recorded, account.outside, account.with_registers, account.wrong_registers);
	expect_eq(check, "records with an address outside the work", account.outside, 0);
	expect_eq(check, "records with wrong registers", account.wrong_registers, 0);
	if (!account.recorded)
		inconclusive(check, "no record came");
}
REQUIREMENT(pebs_contents, precise, NEEDS_UNIT(PEBS),
	    "A PEBS record has an address in the work, and the work's registers",
	    "SDM, PEBS Record Format");

/*
 * Sampling the kernel itself. The file is named so that it runs before pmi_races.c, which relies on
 * it.
 */
#include "harness/audit.h"
#include "lib/format.h"

/*
 * SDM and APM: the OS bit counts ring 0. The handler is then counted too, so the period is far
 * longer than the handler.
 */
static void pmi_ring0(struct check *check)
{
	struct sampling sampling = sampling_of_instructions(ROOMY_PERIOD, by_effort(4, 24, 400));

	sampling.ring = RING0;
	for (; sampling.delivery <= DELIVERY_FIXED; sampling.delivery++) {
		char labels[32];

		format(labels, sizeof(labels), "ring=0 delivery=%s",
		       delivery_name(sampling.delivery));
		expect_at_least(check, "PMIs",
				expect_clean_ledger(check, labels, sampling).delivered, 2);
	}
}
REQUIREMENT(pmi_ring0, interrupts, NEEDS_SAMPLING, "Code in ring 0 can be sampled",
	    "SDM, IA32_PERFEVTSELx; APM, PerfEvtSel");

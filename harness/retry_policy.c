#include "harness/retry_policy.h"

/* After a loss, the second and the fourth run go without the witness. */
static bool lacks_witness(const enum run_quality *runs, unsigned number)
{
	return runs[0] == RUN_LOSSY && number % 2 == 0;
}

enum next_step after_runs(const enum run_quality *runs, unsigned count, bool witness_may_disturb)
{
	if (runs[count - 1] == RUN_CLEAN) {
		/*
		 * A clean run without the witness settles it only if the witness may disturb.
		 * Otherwise a run with the witness gets a second chance to show the loss.
		 */
		return lacks_witness(runs, count) && !witness_may_disturb ? NEXT_RUN
									  : NEXT_ACCEPT_LAST;
	}
	/*
	 * One SMI can spoil one run. Only a witness that disturbs can explain more bad runs than
	 * that.
	 */
	if (count >= (witness_may_disturb ? MAX_LEDGER_RUNS : 2))
		return NEXT_REPORT_FIRST;
	return lacks_witness(runs, count + 1) ? NEXT_RUN_WITHOUT_WITNESS : NEXT_RUN;
}

/* Turns the ops that have run, and their PMIs, into the history that the model judges. */
#include "sequences/bare/lane.h"

/* These generously bound the instructions in each half of the handler, in a fault and in a halt. */
#define HANDLER_CODE 300
#define FAULT_CODE   2000
#define HALT_CODE    10000

struct teller {
	const struct lane *lane;
	struct history *history;
	unsigned step, pmis_told;
	bool in_ring3;
};

static struct moment *add(struct teller *teller, enum moment_kind kind)
{
	struct moment *moment = &teller->history->moments[teller->history->count++];

	moment->kind = kind;
	moment->step = teller->step;
	return moment;
}

static void add_work(struct teller *teller, struct work work)
{
	add(teller, MOMENT_WORK)->work = work;
}

static void add_compiled_code(struct teller *teller, uint64_t most)
{
	add_work(teller, (struct work){.unknown = most, .crosses_rings = true});
}

static void add_laps(struct teller *teller, uint64_t laps)
{
	if (laps)
		add_work(teller, (struct work){.in_ring3 = teller->in_ring3,
					       .instructions = laps * LOOP_INSTRUCTIONS,
					       .branches = laps,
					       .conditionals = laps});
}

static void add_pmi(struct teller *teller, const struct noted_pmi *pmi)
{
	struct moment *moment = add(teller, MOMENT_PMI);

	moment->pmi.delivery = pmi->delivery;
	moment->pmi.into_run = pmi->laps * LOOP_INSTRUCTIONS;
	add_compiled_code(teller, HANDLER_CODE);
	if (pmi->rewritten)
		add(teller, MOMENT_HANDLER_LVTPC)->pmi.delivery = pmi->rewritten;
	add_work(teller, (struct work){.instructions = pmi->work,
				       .branches = pmi->work / LOOP_INSTRUCTIONS,
				       .conditionals = pmi->work / LOOP_INSTRUCTIONS,
				       .unknown = HANDLER_CODE,
				       .crosses_rings = true});
	add(teller, MOMENT_RETURN);
}

/* Adds an op's PMIs up to `last_lap`, and the laps between them. Returns how many laps it added. */
static uint64_t add_pmis(struct teller *teller, unsigned op, uint64_t last_lap)
{
	const struct lane *lane = teller->lane;
	uint64_t laps = 0;

	for (; teller->pmis_told < MIN(lane->pmi_count, MAX_PMIS); teller->pmis_told++) {
		const struct noted_pmi *pmi = &lane->pmis[teller->pmis_told];

		if (pmi->op > op || (pmi->op == op && pmi->laps > last_lap))
			break;
		add_laps(teller, pmi->laps - MIN(laps, pmi->laps));
		laps = MAX(laps, pmi->laps);
		add_pmi(teller, pmi);
	}
	return laps;
}

static void add_change_of_rings(struct teller *teller)
{
	add_work(teller, (struct work){.instructions = teller->in_ring3 ? INSTRUCTIONS_TO_RING0
									: INSTRUCTIONS_TO_RING3,
				       .crosses_rings = true});
	teller->in_ring3 = !teller->in_ring3;
}

static void add_op(struct teller *teller, unsigned index)
{
	const struct lane *lane = teller->lane;
	const struct op *op = &lane->ops[index];
	bool halts = lane->sequence->steps[op->step].kind == STEP_HALT;

	add_work(teller, (struct work){.in_ring3 = teller->in_ring3,
				       .instructions = GLUE_INSTRUCTIONS,
				       .branches = GLUE_BRANCHES});
	if (op->routine == op_call) {
		teller->step = op->step;
		add_compiled_code(teller, halts && !lane->sleeps_unbounded ? HALT_CODE : UNBOUNDED);
	}
	add_pmis(teller, index, 0);
	teller->step = op->step;
	if (op->routine == op_loop)
		add_laps(teller, op->rcx - add_pmis(teller, index, op->rcx));
	if (op->routine == op_to_ring3 || op->routine == op_to_ring0)
		add_change_of_rings(teller);
	if (!op->is_the_step)
		return;

	struct moment *moment = add(teller, MOMENT_STEP);

	moment->reading.faulted = op->faulted;
	moment->reading.value = op->rax_and_rdx;
	if (op->faulted) {
		add_compiled_code(teller, FAULT_CODE);
		add_work(teller, (struct work){.in_ring3 = teller->in_ring3, .instructions = 1});
	}
}

/* The last op only returns, and the one before it ends the recording. */
void lane_tell(const struct lane *lane, struct history *history)
{
	struct teller teller = {.lane = lane, .history = history, .step = lane->ops[0].step};

	history->count = 0;
	for (unsigned index = 0; index + 1 < lane->op_count; index++)
		add_op(&teller, index);
}

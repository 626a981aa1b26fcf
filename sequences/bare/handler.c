/* The PMI handler of a sequence. It notes where each PMI came, and reads no register. */
#include "arch/x86/apic.h"
#include "pmu/bare/delivery.h"
#include "sequences/bare/lane.h"

static PER_CPU(struct lane *, listener);

static bool lies_in(uint64_t rip, const char *start, const char *end)
{
	return rip >= (uintptr_t)start && rip < (uintptr_t)end;
}

static struct noted_pmi locate(const struct lane *lane, const struct trap_frame *frame)
{
	const struct op *op = *this_cpu(current_op);
	struct noted_pmi pmi = {.op = (unsigned)(op - lane->ops)};

	if (lies_in(frame->rip, op_loop, op_loop_end))
		pmi.laps = MIN(op->rcx, op->rcx - frame->rcx + 1);
	else if (lies_in(frame->rip, ops_start, ops_end))
		pmi.op += !lies_in(frame->rip, ops_loading, ops_loaded) &&
			  frame->rip != (uintptr_t)op->routine;
	else
		pmi.op += op->routine != op_call; /* The op faulted, or is still in its call. */
	return pmi;
}

/*
 * Notes a PMI, and returns what the handler has yet to do. An NMI may interrupt the handler of a
 * fixed vector.
 */
static struct noted_pmi note(struct lane *lane, const struct trap_frame *frame, bool is_nested)
{
	unsigned slot = __atomic_fetch_add(&lane->pmi_count, 1, __ATOMIC_RELAXED);
	struct noted_pmi pmi = {.rewritten = WORD_MASKED};

	if (slot >= MAX_PMIS)
		return pmi;
	pmi = is_nested && slot ? lane->pmis[slot - 1] : locate(lane, frame);
	pmi.delivery = frame->vector == VECTOR_NMI ? WORD_NMI : WORD_FIXED;
	pmi.work = lane->handler_work;
	pmi.rewritten = pmi.work ? pmi.delivery : WORD_NONE;
	if (slot + 1 >= STORM_PMIS)
		pmi.rewritten = WORD_MASKED;
	lane->pmis[slot] = pmi;
	return pmi;
}

static void on_pmi(struct trap_frame *frame)
{
	struct lane *lane = *this_cpu(listener);
	bool is_nested = lane->handlers_running++;

	if (lane->is_recording) {
		struct noted_pmi pmi = note(lane, frame, is_nested);

		if (pmi.rewritten)
			apic_write(APIC_LVTPC, lvtpc_for(pmi.rewritten));
		if (pmi.work)
			work_exactly(MAX(pmi.work, LOOP_INSTRUCTIONS), 0);
	} else {
		delivery_mask();
	}
	if (frame->vector != VECTOR_NMI)
		apic_eoi();
	lane->handlers_running--;
}

void lane_listen(struct lane *lane)
{
	*this_cpu(listener) = lane;
	set_handler(VECTOR_NMI, on_pmi);
	set_handler(VECTOR_PMI, on_pmi);
}

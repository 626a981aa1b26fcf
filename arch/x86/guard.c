#include "arch/x86/guard.h"

#include "arch/x86/apic.h"
#include "arch/x86/image.h"
#include "arch/x86/percpu.h"
#include "arch/x86/segments.h"
#include "arch/x86/switch.h"
#include "arch/x86/time.h"
#include "arch/x86/trap.h"
#include "lib/format.h"

struct guard {
	struct guard *outer;
	uint64_t stack_pointer;
	uint64_t deadline;
	struct guard_failure *why;
};

static PER_CPU(struct guard *, innermost);

void guard_rearm(void)
{
	const struct guard *guard = *this_cpu(innermost);

	if (!guard) {
		apic_timer_stop();
		return;
	}
	int64_t left = (int64_t)(guard->deadline - tsc_read());

	apic_timer_start(VECTOR_DEADLINE, left > 0 ? tsc_to_us((uint64_t)left) + 1 : 1, false);
}

bool guarded_call(void (*function)(void *), void *argument, uint64_t timeout_us,
		  struct guard_failure *why)
{
	struct guard_failure unwanted;
	bool interrupts = irq_save();
	struct guard guard = {
		.outer = *this_cpu(innermost),
		.deadline = deadline_in_us(timeout_us),
		.why = why ? why : &unwanted,
	};

	if (guard.outer && (int64_t)(guard.outer->deadline - guard.deadline) < 0)
		guard.deadline = guard.outer->deadline;
	*this_cpu(innermost) = &guard;
	guard_rearm();
	bool returned = resumable_call(function, argument, &guard.stack_pointer);

	*this_cpu(innermost) = guard.outer;
	guard_rearm();
	irq_restore(interrupts);
	return returned;
}

static void abandon(const struct guard *guard, struct trap_frame *frame)
{
	guard->why->timed_out = frame->vector == VECTOR_DEADLINE;
	guard->why->vector = (unsigned)frame->vector;
	guard->why->error_code = frame->error_code;
	guard->why->rip = link_address(frame->rip);

	/* If a PMI handler crashed, the next PMI would crash it again outside the guard. */
	apic_write(APIC_LVTPC, LVT_PARKED);
	trap_excuse_strays(false);
	frame->rip = (uintptr_t)resumable_call_abandon;
	frame->cs = SELECTOR_KERNEL_CODE;
	frame->rflags = RFLAGS_FIXED;
	frame->rsp = guard->stack_pointer;
	frame->ss = SELECTOR_KERNEL_DATA;
}

bool guard_catch(struct trap_frame *frame)
{
	const struct guard *guard = *this_cpu(innermost);

	if (!guard || !guard->stack_pointer)
		return false;
	trap_describe(frame, guard->why->text, sizeof(guard->why->text));
	abandon(guard, frame);
	return true;
}

void guard_on_timer(struct trap_frame *frame)
{
	const struct guard *guard = *this_cpu(innermost);

	apic_eoi();
	if (!guard)
		return;
	/* The timer may be early: its range is short, and it may be left over from another guard.
	 */
	if (!deadline_passed(guard->deadline)) {
		guard_rearm();
		return;
	}
	format(guard->why->text, sizeof(guard->why->text), "timed out at rip 0x%lx",
	       link_address(frame->rip));
	abandon(guard, frame);
}

#include "arch/x86/trap.h"

#include "arch/x86/apic.h"
#include "arch/x86/fault.h"
#include "arch/x86/image.h"
#include "arch/x86/percpu.h"
#include "arch/x86/segments.h"
#include "lib/format.h"

/* Each field is the distance from itself to the address. */
struct expected_fault {
	int32_t at, resume;
};

struct trap_state {
	trap_handler handlers[VECTORS];
	uint64_t stray_interrupts, stray_nmis;
	unsigned last_expected_fault;
	uint64_t last_error_code;
	bool strays_excused;
};

extern const struct expected_fault expected_faults_start[], expected_faults_end[];

static PER_CPU(struct trap_state, traps);
static trap_handler fatal_handler;

void set_handler(unsigned vector, trap_handler handler)
{
	this_cpu(traps)->handlers[vector] = handler;
}

void set_fatal_handler(trap_handler handler)
{
	fatal_handler = handler;
}

void trap_excuse_strays(bool excuse)
{
	this_cpu(traps)->strays_excused = excuse;
}

uint64_t stray_interrupts(void)
{
	return this_cpu(traps)->stray_interrupts;
}

uint64_t stray_nmis(void)
{
	return this_cpu(traps)->stray_nmis;
}

uint64_t last_expected_error_code(void)
{
	return this_cpu(traps)->last_error_code;
}

unsigned last_expected_fault(void)
{
	return this_cpu(traps)->last_expected_fault;
}

void trap_describe(const struct trap_frame *frame, char *text, size_t size)
{
	static const char names[EXCEPTION_VECTORS][4] = {
		"DE", "DB", "NMI", "BP", "OF", "BR", "UD", "NM", "DF", "09", "TS",
		"NP", "SS", "GP",  "PF", "15", "MF", "AC", "MC", "XM", "VE", "CP",
		"22", "23", "24",  "25", "26", "27", "HV", "VC", "SX", "31",
	};
	size_t used = format(text, size, "#%s(0x%lx) at rip 0x%lx",
			     names[frame->vector % EXCEPTION_VECTORS], frame->error_code,
			     link_address(frame->rip));

	if (frame->vector == VECTOR_PF)
		format(text + used, size - used, ", address 0x%lx", cr2_read());
}

static uintptr_t relative_address(const int32_t *field)
{
	return (uintptr_t)field + (uintptr_t)(intptr_t)*field;
}

static bool resume_if_expected(struct trap_frame *frame)
{
	for (const struct expected_fault *fault = expected_faults_start;
	     fault < expected_faults_end; fault++) {
		if (relative_address(&fault->at) == frame->rip) {
			frame->rip = relative_address(&fault->resume);
			this_cpu(traps)->last_expected_fault = (unsigned)frame->vector;
			this_cpu(traps)->last_error_code = frame->error_code;
			return true;
		}
	}
	return false;
}

static bool handle_exception(struct trap_frame *frame)
{
	bool aborted = frame->vector == VECTOR_DF || frame->vector == VECTOR_MC;

	if (!aborted && resume_if_expected(frame))
		return (frame->cs & SELECTOR_RPL) == 0;
	if (frame->vector != VECTOR_MC && guard_catch(frame))
		return false;
	if (fatal_handler)
		fatal_handler(frame);
	cpu_halt_forever();
}

static void handle_stray(unsigned vector)
{
	if (!this_cpu(traps)->strays_excused)
		this_cpu(traps)->stray_interrupts++;
	/* Spurious interrupts, of the APIC or the 8259, and INT n are never in service. */
	if (apic_read(APIC_VECTOR_WORD(APIC_ISR, vector)) & BIT(vector % 32))
		apic_eoi();
}

bool trap_dispatch(struct trap_frame *frame)
{
	trap_handler handler = this_cpu(traps)->handlers[frame->vector];

	if (handler)
		handler(frame);
	else if (frame->vector == VECTOR_NMI)
		this_cpu(traps)->stray_nmis++;
	else if (frame->vector < EXCEPTION_VECTORS)
		return handle_exception(frame);
	else if (frame->vector == VECTOR_DEADLINE)
		guard_on_timer(frame);
	else
		handle_stray((unsigned)frame->vector);
	return false;
}

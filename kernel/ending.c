#include "kernel/ending.h"

#include "arch/x86/apic.h"
#include "arch/x86/firmware.h"
#include "arch/x86/power.h"
#include "arch/x86/smp.h"
#include "arch/x86/switch.h"
#include "arch/x86/trap.h"
#include "harness/options.h"
#include "harness/outcome.h"
#include "kernel/output.h"
#include "kernel/serial.h"
#include "lib/format.h"
#include "lib/string.h"

#define BAIL_OUT "Bail out! "

static const struct firmware_services *firmware;

/* The first CPU to bail out claims the message. */
static char message[1024];
static bool message_claimed, message_ready;

static void call_firmware_ending(void *unused)
{
	(void)unused;
	(options()->end == END_POWEROFF ? firmware->power_off : firmware->reboot)();
}

void end_run(void)
{
	enum ending ending = options()->end;

	irq_disable();
	output_flush();
	serial_drain();
	if (firmware && (ending == END_POWEROFF || ending == END_REBOOT))
		firmware_call(call_firmware_ending, NULL);
	if (ending == END_POWEROFF)
		power_off();
	else if (ending == END_REBOOT)
		power_reboot();
	else if (ending == END_EXIT)
		power_exit_emulator();
	if (ending != END_HALT) {
		char note[64];

		format(note, sizeof(note), "end=%s does not work here; halted", option_text("end"));
		output_status(note);
		serial_write_line(note);
	}
	cpu_halt_forever();
}

static void print_and_end(void *unused)
{
	(void)unused;
	if (!output_has_begun()) {
		output_line("");
		output_line(TAP_HEADER);
	}
	outcome_stop(run_outcome(), message + strlen(BAIL_OUT));
	output_line(message);
	end_run();
}

void bail_out_if_asked(void)
{
	/* The stack of an NMI or a double fault is too small to lay out the screen on. */
	static char stack[32 * KIB] ALIGNED(16);

	if (!__atomic_exchange_n(&message_ready, false, __ATOMIC_ACQUIRE))
		return;
	irq_disable();
	call_on_stack(print_and_end, NULL, stack + sizeof(stack));
}

void bail_out(const char *pattern, ...)
{
	irq_disable();
	/* A check may have left a counter running. */
	apic_write(APIC_LVTPC, LVT_PARKED);
	if (!__atomic_test_and_set(&message_claimed, __ATOMIC_ACQUIRE)) {
		size_t used = format(message, sizeof(message), BAIL_OUT);
		va_list arguments;

		va_start(arguments, pattern);
		vformat(message + used, sizeof(message) - used, pattern, arguments);
		va_end(arguments);
		__atomic_store_n(&message_ready, true, __ATOMIC_RELEASE);
	}
	/* Only the boot CPU may print or enter firmware. */
	if (cpu_index() != 0)
		smp_retire();
	bail_out_if_asked();
	/* Only a second failure, on the way out from the first, gets this far. */
	cpu_halt_forever();
}

static void on_fatal_exception(struct trap_frame *frame)
{
	char what[96];

	trap_describe(frame, what, sizeof(what));
	bail_out("%s on CPU %u: cs=%lx rflags=%lx rsp=%lx rax=%lx rbx=%lx rcx=%lx rdx=%lx rsi=%lx "
		 "rdi=%lx rbp=%lx r8=%lx r9=%lx r10=%lx r11=%lx r12=%lx r13=%lx r14=%lx r15=%lx",
		 what, cpu_index(), frame->cs, frame->rflags, frame->rsp, frame->rax, frame->rbx,
		 frame->rcx, frame->rdx, frame->rsi, frame->rdi, frame->rbp, frame->r8, frame->r9,
		 frame->r10, frame->r11, frame->r12, frame->r13, frame->r14, frame->r15);
}

void ending_init(const struct firmware_services *services)
{
	firmware = services;
	set_fatal_handler(on_fatal_exception);
}

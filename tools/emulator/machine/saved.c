#include "tools/emulator/machine/saved.h"

#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/mailbox.h"
#include "tools/emulator/machine/outcome.h"
#include "tools/emulator/machine/scheduler.h"
#include "tools/emulator/machine/world.h"

#define PORT_COM2 0x2f8
/* This byte is in none of Linux's messages. Among them, it marks where the save was completed. */
#define SAVED_MARK '\0'
/* No boot asks for this many random numbers. */
#define MOST_DRAWS BIT(24)

extern uint8_t variables_start[], variables_end[]; /* The stack is not among them. */

static struct {
	bool is_done;
	enum hooks hooks;
	uint64_t random_number;
} saved;

/* QEMU's numbers follow from its seed, so one of them marks the place in their sequence. */
static uint64_t draw(void)
{
	uint64_t number;

	__asm__ volatile("rdrand %0" : "=r"(number) : : "cc");
	return number;
}

static int64_t transfer(enum request request)
{
	int64_t moved = mailbox_transfer(request, STREAM_SAVED, 0, config->ram_size);

	return moved <= 0 ? moved
			  : mailbox_transfer(request, STREAM_SAVED, (uint64_t)variables_start,
					     variables_end - variables_start);
}

void save_machine(void)
{
	if (saved.is_done)
		return;
	saved.is_done = true;
	saved.hooks = mailbox->hooks;
	saved.random_number = draw();
	vcpu_put_current_away();
	world_forget_timer();
	if (transfer(REQUEST_WRITE) > 0)
		host_out8(PORT_COM2, SAVED_MARK);
	scheduler_run();
}

bool restore_machine(void)
{
	if (!config->runs_linux || !transfer(REQUEST_READ))
		return false;
	for (uint64_t draws = 0; draw() != saved.random_number; draws++)
		if (!saved.is_done || draws == MOST_DRAWS)
			end_fatally("the saved machine cannot be restored");
	mailbox_set_hooks(saved.hooks);
	for (unsigned note = 0; note < NOTES; note++)
		board.notes.of[note].reported = 0;
	outcome_report_notes();
	return true;
}

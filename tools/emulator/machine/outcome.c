#include "tools/emulator/machine/outcome.h"

#include "lib/format.h"
#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/journal.h"
#include "tools/emulator/machine/vcpu.h"

#define PORT_DEBUG_CONSOLE 0xe9
#define FATAL_STATUS	   0x3f

struct statistics statistics;

static void report_text(const char *text)
{
	while (*text)
		host_out8(PORT_DEBUG_CONSOLE, *text++);
}

static void report_number(const char *key, uint64_t value)
{
	char line[64];

	format(line, sizeof(line), "%s=%lu\n", key, value);
	report_text(line);
}

void outcome_report_notes(void)
{
	static const char *const keys[NOTES] = {"unmodelled", "approximated", "simulated",
						"clocked", "sampled"};
	char line[80];

	for (unsigned note = 0; note < NOTES; note++) {
		struct noted_events *events = &board.notes.of[note];

		for (; events->reported < events->count; events->reported++) {
			const struct noted_event *event = &events->at[events->reported];

			format(line, sizeof(line), "%s=%lu,%lu,%lu\n", keys[note], event->code,
			       event->response, event->details);
			report_text(line);
		}
	}
	board.notes.have_grown = false;
}

void outcome_forget_notes(void)
{
	for (unsigned note = 0; note < NOTES; note++)
		board.notes.of[note].count = board.notes.of[note].reported = 0;
	report_text("forget=\n");
}

static uint64_t slowest_clock(void)
{
	uint64_t clock = 0;

	for_each_vcpu(cpu) clock = most(clock, clock_of(cpu));
	return clock;
}

void outcome_note_cpu_started(void)
{
	statistics.startup_clock = slowest_clock();
}

static _Noreturn void end(uint32_t status)
{
	if (journal_mode)
		journal_end();
	report_number("instructions", board.instructions - statistics.skipped_instructions);
	report_number("skipped_instructions", statistics.skipped_instructions);
	report_number("exits", statistics.exits);
	report_number("clock", slowest_clock());
	report_number("startup_clock", statistics.startup_clock);
	report_number("tsc_hz", config->core_types[0].spec.tsc_hz);
	outcome_report_notes();
	host_out8(PORT_DEBUG_EXIT, status);
	/*
	 * QEMU 11 exits only when its main loop next runs. If the CPU had halted by then, that loop
	 * would warn "icount sleep disabled and no active timers".
	 */
	for (;;)
		continue;
}

void end_by_guest(uint32_t status)
{
	report_number("status", status);
	end(status);
}

void end_fatally(const char *pattern, ...)
{
	char reason[200];

	FORMAT_ARGUMENTS(reason, pattern);
	report_text("fatal=");
	report_text(reason);
	report_text("\n");
	end(FATAL_STATUS);
}

#include "kernel/output.h"

#include "kernel/ending.h"
#include "kernel/log_file.h"
#include "kernel/screen/screen.h"
#include "kernel/serial.h"
#include "lib/crc32.h"
#include "lib/format.h"

/* Nothing may come between the first two lines, which are TAP's header and plan. */
#define OPENING_LINES 2

static uint32_t crc;
static uint64_t lines_logged;

bool output_has_begun(void)
{
	return lines_logged;
}

uint32_t output_crc(void)
{
	return crc;
}

void output_line(const char *line)
{
	bail_out_if_asked();
	serial_write_line(line);
	if (!lines_logged && strcmp(line, TAP_HEADER) != 0)
		return;
	lines_logged++;
	crc = crc32(crc32(crc, line, strlen(line)), "\n", 1);
	log_file_write_line(line);
	screen_see(line);
}

static void report_file_problem(void)
{
	static bool reported;
	const char *problem = log_file_state()->problem;
	char line[128];

	if (!problem || reported || lines_logged < OPENING_LINES)
		return;
	reported = true;
	format(line, sizeof(line), "# log_file state=failed reason=\"%s\"", problem);
	output_line(line);
}

void output_flush(void)
{
	bail_out_if_asked();
	log_file_flush();
	report_file_problem();
	screen_flush(NULL);
}

void output_status(const char *status)
{
	screen_flush(status);
}

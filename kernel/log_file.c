#include "kernel/log_file.h"

#include "arch/x86/firmware.h"
#include "arch/x86/memory.h"

/* What one check may print: room for 40 long records from each of 1,024 CPUs. */
#define BUFFER_SIZE (8 * MIB)

static const struct firmware_services *firmware;
static struct log_file_state state;
static char *buffer;
static size_t buffered;

const struct log_file_state *log_file_state(void)
{
	return &state;
}

static void create(void *unused)
{
	(void)unused;
	state.problem = firmware->create_log(state.name, sizeof(state.name));
}

static void append(void *unused)
{
	(void)unused;
	state.problem = firmware->append_log(buffer, buffered);
}

void log_file_open(const struct firmware_services *services)
{
	firmware = services;
	if (!firmware)
		return;
	buffer = boot_alloc_unzeroed(BUFFER_SIZE);
	if (buffer)
		firmware_call(create, NULL);
	else
		state.problem = "there is no memory for its buffer";
	if (state.problem)
		state.name[0] = '\0';
}

void log_file_write_line(const char *line)
{
	if (!buffer || state.problem)
		return;
	size_t length = strlen(line);

	if (length >= BUFFER_SIZE - buffered) {
		state.problem = "one check printed more than its buffer holds";
		return;
	}
	memcpy(buffer + buffered, line, length + 1);
	buffered += length;
	buffer[buffered++] = '\n';
}

void log_file_flush(void)
{
	if (buffered && !state.problem)
		firmware_call(append, NULL);
	buffered = 0;
}

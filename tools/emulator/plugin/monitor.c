/*
 * The plugin asks QEMU's monitor for an NMI, which the emulator intercepts. The guest stands still
 * until the answer has come, so it stops at the same instruction in every run.
 */
#include "tools/emulator/plugin/monitor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *commands, *answers;

/* Opening a FIFO for both reading and writing does not wait for its other end. */
static FILE *open_fifo(const char *path, const char *suffix)
{
	char *name;

	if (asprintf(&name, "%s.%s", path, suffix) < 0)
		return NULL;

	FILE *fifo = fopen(name, "r+e");

	free(name);
	return fifo;
}

bool monitor_open(const char *path)
{
	commands = open_fifo(path, "in");
	answers = open_fifo(path, "out");
	return commands && answers;
}

/* QEMU's greeting and its events come between the answers. */
static void execute(const char *command)
{
	char line[256] = "";

	fprintf(commands, "{\"execute\": \"%s\"}\n", command);
	fflush(commands);
	while (!strstr(line, "\"return\"")) {
		if (!fgets(line, sizeof(line), answers) || strstr(line, "{\"error\"") == line) {
			fprintf(stderr, "QEMU refuses %s to pmuprobe's plugin: %s\n", command,
				line);
			abort();
		}
	}
}

void monitor_stop_guest(void)
{
	static bool has_greeted;

	if (!has_greeted)
		execute("qmp_capabilities");
	has_greeted = true;
	execute("inject-nmi");
}

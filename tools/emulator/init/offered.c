#include "tools/emulator/init/offered.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/emulator/init/host.h"

#define PMUS "/sys/bus/event_source/devices/"
/* Multiplexed events rotate each millisecond, so that a short program gets a count of each. */
#define TURN_MS "1"

/* Linux lists these events by the CPU's model, and perf adds them unasked where they are listed. */
static bool needs_a_pipeline(const char *event)
{
	return strstr(event, "topdown-") || strstr(event, "stalled-cycles-") ||
	       !strcmp(event, "slots");
}

static void write_file(int folder, const char *name, const char *text, ssize_t size)
{
	int file =
		openat(folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IRGRP | S_IROTH);

	if (size < 0 || write(file, text, size) != size)
		give_up("write", name);
	close(file);
}

/* Covers a PMU's folder of events with a copy that lacks those that need a pipeline. */
static void hide_events(const char *path)
{
	DIR *listed = opendir(path);

	if (!listed || mount("tmpfs", path, "tmpfs", 0, "mode=755"))
		return;

	int original = dirfd(listed), copy = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (original < 0 || copy < 0)
		give_up("open", path);
	for (const struct dirent *entry; (entry = readdir(listed));) {
		char text[4 * KIB];

		if (entry->d_type != DT_REG || needs_a_pipeline(entry->d_name))
			continue;

		int event = openat(original, entry->d_name, O_RDONLY | O_CLOEXEC);

		write_file(copy, entry->d_name, text, read(event, text, sizeof(text)));
		close(event);
	}
	close(copy);
	closedir(listed);
}

/*
 * A newer perf opens stalled cycles even if they are not listed, and Linux has no switch for them.
 */
static void withdraw_stalled_cycles(void)
{
	FILE *ranges = fopen("/proc/iomem", "re");
	char line[128], *first, *last;

	if (!ranges)
		give_up("read", "/proc/iomem");
	while (fgets(line, sizeof(line), ranges))
		if ((strstr(line, "Kernel rodata") || strstr(line, "Kernel data")) &&
		    sscanf(line, "%p-%p", (void **)&first, (void **)&last) == 2)
			strike_stalled_cycles(first, last - first + 1);
	fclose(ranges);
}

void offer_modelled_events(void)
{
	static const char *const pmus[] = {"cpu", "cpu_core", "cpu_atom", "cpu_lowpower"};

	for (unsigned i = 0; i < ARRAY_SIZE(pmus); i++) {
		char path[128];

		snprintf(path, sizeof(path), PMUS "%s/events", pmus[i]);
		hide_events(path);
		snprintf(path, sizeof(path), PMUS "%s/perf_event_mux_interval_ms", pmus[i]);
		if (!access(path, W_OK))
			write_file(AT_FDCWD, path, TURN_MS, strlen(TURN_MS));
	}
	withdraw_stalled_cycles();
	begin_users_command();
}

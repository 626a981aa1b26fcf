/*
 * The first program of an emulated Linux. It loads the modules that the initramfs lists, and then
 * does the job that it gets from tools/pmuprobe/emulation/linux/job.py, record by record.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <net/if.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tools/emulator/init/command.h"
#include "tools/emulator/init/fetch.h"
#include "tools/emulator/init/host.h"
#include "tools/emulator/init/mounts.h"
#include "tools/emulator/init/offered.h"

#define OWN_FOLDER "/.pmuprobe"
/* For each module, this file has a path, a space, the parameters and a NUL. */
#define MODULES OWN_FOLDER "/modules"

/* A record is one of these letters and a text. */
enum record {
	RECORD_ARGUMENT = 'A',
	RECORD_CONTENT = 'C', /* The text is appended to the file of the latest RECORD_OWN_FILE. */
	RECORD_DIRECTORY = 'D',
	RECORD_ENVIRONMENT = 'E',
	RECORD_FETCH = 'F',
	RECORD_HOST_FILES = 'H', /* The text is the date, in seconds. */
	RECORD_INPUT = 'I',
	RECORD_OWN_FILE = 'O',
	RECORD_PRELOAD = 'P',
	RECORD_USERS = 'U',
};

struct job {
	struct command command;
	char **fetched;
	size_t argument_count, fetched_count;
	int upper, own_file;
};

/* No pipe of the command's may get the number of a standard stream. */
static void occupy_standard_streams(void)
{
	int descriptor;

	do
		descriptor = open("/dev/null", O_RDWR);
	while (descriptor >= 0 && descriptor < STDERR_FILENO);
	if (descriptor > STDERR_FILENO)
		close(descriptor);
}

/* Every thread inherits this mask, so that SIGCHLD is left for signalfd(). */
static void block_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGPIPE);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

static void start_loopback(void)
{
	struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
	int handle = socket(AF_INET, SOCK_DGRAM, 0);

	ioctl(handle, SIOCSIFFLAGS, &request);
	close(handle);
}

/*
 * Without RDRAND, the first getrandom() would spin for a second of Linux's time to gather entropy
 * from the clock. A run that repeats has none to gather.
 */
static void declare_entropy(void)
{
	int device = open("/dev/random", O_WRONLY), bits = 512;

	ioctl(device, RNDADDTOENTCNT, &bits);
	close(device);
}

/* Returns a line for each module that Linux refused, with the reason. */
static char *load_modules(void)
{
	char *path = NULL, *refusals = NULL;
	size_t size = 0, refusals_size = 0;
	FILE *list = fopen(MODULES, "re"), *refused = open_memstream(&refusals, &refusals_size);

	if (!list || !refused)
		give_up("read", MODULES);
	while (getdelim(&path, &size, '\0', list) > 0) {
		char *parameters = strchr(path, ' ');

		*parameters++ = '\0';

		int file = open(path, O_RDONLY);

		if (syscall(SYS_finit_module, file, parameters, 0) && errno != EEXIST)
			fprintf(refused, "%s: %s\n", strrchr(path, '/') + 1, strerror(errno));
		close(file);
		unlink(path);
	}
	free(path);
	fclose(list);
	fclose(refused);
	return refusals;
}

static char **append(char **list, size_t *count, const char *text)
{
	list = reallocarray(list, *count + 2, sizeof(*list));
	if (!list)
		give_up("read", "the job");
	list[(*count)++] = strdup(text);
	list[*count] = NULL;
	return list;
}

static void preload(const char *path)
{
	static char ignored[128 * KIB];
	int file = open(path, O_RDONLY);

	for (ssize_t size; (size = read(file, ignored, sizeof(ignored)));)
		if (size < 0)
			give_up("read", path);
	close(file);
}

static void take_record(struct job *job, enum record record, char *text, size_t size)
{
	switch (record) {
	case RECORD_ARGUMENT:
		job->command.arguments = append(job->command.arguments, &job->argument_count, text);
		break;
	case RECORD_CONTENT:
		if (write(job->own_file, text, size) != (ssize_t)size)
			give_up("fill", OWN_FOLDER);
		break;
	case RECORD_DIRECTORY:
		if (chdir(text))
			give_up("enter", text);
		break;
	case RECORD_ENVIRONMENT:
		putenv(strdup(text));
		break;
	case RECORD_FETCH:
		job->fetched = append(job->fetched, &job->fetched_count, text);
		break;
	case RECORD_HOST_FILES:
		clock_settime(CLOCK_REALTIME, &(struct timespec){.tv_sec = strtol(text, NULL, 10)});
		job->upper = mount_host_files();
		break;
	case RECORD_INPUT:
		job->command.has_input = true;
		break;
	case RECORD_OWN_FILE:
		mkdir(OWN_FOLDER, ACCESSPERMS);
		close(job->own_file);
		job->own_file = open(text, O_WRONLY | O_CREAT | O_CLOEXEC, ACCESSPERMS);
		break;
	case RECORD_PRELOAD:
		preload(text);
		break;
	case RECORD_USERS:
		job->command.is_users = true;
		break;
	}
}

int main(void)
{
	static struct message message;
	static struct job job = {.own_file = -1};

	mount_own_file_systems();
	occupy_standard_streams();
	block_signals();
	start_loopback();
	declare_entropy();
	clearenv();

	char *refusals = load_modules();

	save_machine();
	report("refused %s", refusals);
	free(refusals);
	if (!access("/dev/kvm", F_OK))
		report("kvm");
	for (ask(QUESTION_JOB, &message, 0); message.size; ask(QUESTION_JOB, &message, 0))
		take_record(&job, *message.data, message.data + 1, message.size - 1);
	close(job.own_file);
	if (job.command.is_users)
		offer_modelled_events();

	int status = run_command(&job.command);

	for (size_t i = 0; i < job.fetched_count; i++)
		fetch(job.upper, job.fetched[i]);
	report("status %d", status);
	power_off();
}

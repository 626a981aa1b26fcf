/* pmuprobe-linux: the portable checks through perf_event_open, on a running Linux. */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "harness/options.h"
#include "harness/platform.h"
#include "harness/records.h"
#include "harness/runner.h"
#include "harness/version.h"
#include "lib/format.h"
#include "lib/string.h"
#include "linux/output.h"
#include "linux/threads.h"
#include "linux/verdict.h"
#include "pmu/perf/pmu.h"
#include "pmu/perf/system.h"

static const char usage[] =
	"usage: pmuprobe-linux [KEY=VALUE]... [>FILE]\n"
	"\n"
	"Tests this machine's performance counters and their interrupts through Linux's perf.\n"
	"It needs no root and changes no setting. With root it also tries the kernel's ring,\n"
	"IBS and the uncore. The verdict goes to standard error. The log goes to standard\n"
	"output or, if that is a terminal, to a new file.\n"
	"\n"
	"  only=GLOB,...                 run only these checks\n"
	"  skip=GLOB,...                 leave these out\n"
	"  effort=quick|normal|thorough  how often to repeat\n"
	"  period=N                      instructions between PMIs in pmi_every_n\n"
	"  smp=N                         use at most N CPUs; taskset chooses which\n"
	"  provoke=nmis                  test for Zen 2's unknown NMIs (erratum 1215)\n"
	"  host.NAME=TEXT                a label for the log\n"
	"\n"
	"Exit status: 0 passed, 1 failed or not allowed to measure, 2 no verdict.\n";

/* The emulator marks Linux's command line, so that no emulated log passes for a real CPU's. */
static const char *default_platform(void)
{
	static char command_line[4 * KIB];

	read_line(command_line, sizeof(command_line), "/proc/cmdline");
	return strstr(command_line, "pmuprobe.platform=emulated") ? "platform=emulated-linux"
								  : "platform=linux";
}

/* The parser is the bootable kernel's, which passes over comments and what is meant for Linux. */
static void refuse_if_ignored(const char *argument)
{
	char key[128];
	size_t length = format(key, sizeof(key), "%.*s", (int)strcspn(argument, "= "), argument);

	while (length--)
		key[length] = to_lower(key[length]);
	if (!option_text(key))
		bail_out("%s is no option; --help lists them. To choose the log's file, add >FILE",
			 quoted(key, sizeof(key), argument));
}

static void parse_arguments(char **arguments)
{
	const char *defaults = default_platform();
	static const char *const only_for_booting[] = {"serial",  "end",      "apic",
						       "disturb", "measure.", "steps."};
	/* The line holds one byte more than the limit, so options_parse() can refuse a long one. */
	static char line[OPTIONS_MAX_BYTES + 2];
	size_t used = 0;

	for (char **next = arguments; *next; next++)
		used += format(line + used, sizeof(line) - used, "%s ", *next);

	const char *problem = options_parse(defaults, strlen(defaults), line, used);

	if (problem)
		bail_out("%s", problem);
	for (; *arguments; arguments++)
		refuse_if_ignored(*arguments);
	for (unsigned index = 0; option_key(index); index++) {
		for (size_t i = 0; i < ARRAY_SIZE(only_for_booting); i++) {
			if (starts_with(option_key(index), only_for_booting[i]))
				bail_out("bad option %s: it is for the bootable kernel only",
					 option_key(index));
		}
	}
}

/* Each CPU opens a file for each counter, which on a large machine exceeds the usual 1,024. */
static void allow_many_files(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static void refuse_unless_nmis_can_be_tried(void)
{
	const char *refusal = "provoke=nmis was not tried";

	pmu_discover();
	if (device_type("ibs_op") == NOT_TOLD)
		bail_out("%s: it needs AMD's IBS, which Linux does not have here", refusal);
	if (linux_system()->nmi_hazard)
		bail_out(
			"%s: %s, so one unknown NMI could panic this machine. Boot pmuprobe from a "
			"stick to test it safely",
			refusal, linux_system()->nmi_hazard);
	if (!this_perf()->sees_whole_cpu)
		bail_out("%s: %s", refusal, NEEDS_PRIVILEGE);
}

static bool asks_for(char **arguments, const char *flag)
{
	while (*arguments && strcmp(*arguments, flag) != 0)
		arguments++;
	return *arguments != NULL;
}

int main(int count, char **arguments)
{
	arguments += count > 0;
	if (asks_for(arguments, "--help") || asks_for(arguments, "-h"))
		return fputs(usage, stdout) < 0 ? STATUS_NO_VERDICT : STATUS_PASSED;
	if (asks_for(arguments, "--version"))
		return printf("pmuprobe-linux %s\n", pmuprobe_version) < 0 ? STATUS_NO_VERDICT
									   : STATUS_PASSED;
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	parse_arguments(arguments);
	allow_many_files();
	linux_survey();

	const char *problem = threads_start(options()->smp ? options()->smp : MAX_CPUS);

	if (problem)
		bail_out("%s", problem);
	if (options()->provokes_nmis)
		refuse_unless_nmis_can_be_tried();

	const struct outcome *outcome = run_checks(NULL);

	print_verdict(outcome);
	print_log_name();
	return outcome->verdict == RUN_PASSED ? STATUS_PASSED : STATUS_FAILED;
}

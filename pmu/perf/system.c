#include "pmu/perf/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/format.h"
#include "lib/string.h"

#define PATH_SIZE 128

static struct linux_system surveyed;

const struct linux_system *linux_system(void)
{
	return &surveyed;
}

bool read_line(char *line, size_t size, const char *path, ...)
{
	char name[PATH_SIZE];

	FORMAT_ARGUMENTS(name, path);

	int file = open(name, O_RDONLY | O_CLOEXEC);
	ssize_t length = file < 0 ? -1 : read(file, line, size - 1);

	if (file < 0)
		give_up_if_short(errno);
	else
		close(file);
	line[MAX(length, 0)] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return length > 0;
}

static int64_t read_number(const char *folder, const char *name, const char *suffix)
{
	char line[32];

	return read_line(line, sizeof(line), "%s/%s%s", folder, name, suffix)
		       ? strtoll(line, NULL, 10)
		       : NOT_TOLD;
}

int64_t perf_sysctl(const char *name)
{
	return read_number("/proc/sys/kernel", name, "");
}

int64_t device_type(const char *device)
{
	return read_number(PMU_DEVICES, device, "/type");
}

/* `list` has the form 0-3,8. */
static bool lists_cpu(char *list, unsigned cpu)
{
	do {
		unsigned long first = strtoul(list, &list, 10);
		unsigned long last = *list == '-' ? strtoul(list + 1, &list, 10) : first;

		if (first <= cpu && cpu <= last)
			return true;
	} while (*list++ == ',');
	return false;
}

int64_t core_device_type(unsigned cpu)
{
	static const char *const hybrids[] = {"cpu_core", "cpu_atom", "cpu_lowpower"};
	char cpus[4 * KIB];

	for (size_t i = 0; i < ARRAY_SIZE(hybrids); i++) {
		if (read_line(cpus, sizeof(cpus), PMU_DEVICES "/%s/cpus", hybrids[i]) && *cpus &&
		    lists_cpu(cpus, cpu))
			return device_type(hybrids[i]);
	}
	return device_type("cpu");
}

/* Linux checks the flags first, so bad flags give EINVAL unless the call never reached perf. */
static bool call_reaches_linux(void)
{
	return syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL) < 0 && errno == EINVAL;
}

/* systemd's filters kill the caller, so a child makes the call. */
static bool call_passes_filter(void)
{
	int status = 0;

	(void)signal(SIGCHLD, SIG_DFL);

	pid_t child = fork();

	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		_exit(!call_reaches_linux());
	}
	if (child < 0)
		give_up_if_short_of_tasks(errno);
	return child < 0 || waitpid(child, &status, 0) < 0 ? call_reaches_linux() : status == 0;
}

static enum system_call try_call(void)
{
	if (!surveyed.has_seccomp_filter)
		return call_reaches_linux() ? CALL_ALLOWED : CALL_MISSING;
	if (call_passes_filter())
		return CALL_ALLOWED;
	/* A kernel that has the call has its sysctls too. */
	return surveyed.paranoid == NOT_TOLD && perf_sysctl("pid_max") != NOT_TOLD ? CALL_MISSING
										   : CALL_FILTERED;
}

/*
 * hpwdt and ipmi_watchdog take an unknown NMI for their watchdog's. sysfs lists both drivers, even
 * when they are built in.
 */
static const char *nmi_hazard(void)
{
	int64_t unknown = perf_sysctl("unknown_nmi_panic");
	int64_t unrecovered = perf_sysctl("panic_on_unrecovered_nmi");

	if (unknown == NOT_TOLD || unrecovered == NOT_TOLD || access("/sys/module/printk", F_OK))
		return "/proc/sys or /sys/module is hidden";
	if (unknown)
		return "kernel.unknown_nmi_panic is set";
	if (unrecovered)
		return "kernel.panic_on_unrecovered_nmi is set";
	if (access("/sys/module/hpwdt", F_OK) == 0)
		return "the driver hpwdt is loaded";
	return access("/sys/module/ipmi_watchdog", F_OK) ? NULL
							 : "the driver ipmi_watchdog is loaded";
}

static bool is_xen_pv(void)
{
	char type[8];

	return read_line(type, sizeof(type), "/sys/hypervisor/guest_type") &&
	       strcmp(type, "PV") == 0;
}

void linux_survey(void)
{
	struct rlimit locked = {0};

	getrlimit(RLIMIT_MEMLOCK, &locked);
	surveyed = (struct linux_system){
		.paranoid = perf_sysctl("perf_event_paranoid"),
		.max_sample_rate = perf_sysctl("perf_event_max_sample_rate"),
		.cpu_time_max_percent = perf_sysctl("perf_cpu_time_max_percent"),
		.mlock_kb = perf_sysctl("perf_event_mlock_kb"),
		.nmi_watchdog = perf_sysctl("nmi_watchdog"),
		.memlock_kb =
			locked.rlim_cur == RLIM_INFINITY ? -1 : (int64_t)(locked.rlim_cur / KIB),
		.freeze_on_smi = read_number(PMU_DEVICES, "cpu", "/freeze_on_smi"),
		.nmi_hazard = nmi_hazard(),
		.has_seccomp_filter = prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER,
		.is_xen_pv = is_xen_pv(),
	};
	surveyed.call = try_call();
}

uint64_t clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* A limit that this process runs into is named, and never taken for a fault of the machine. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "harness/platform.h"
#include "lib/format.h"
#include "pmu/perf/system.h"

#define RAN_OUT_OF    "pmuprobe-linux ran out of "
#define OR_FEWER_CPUS ", or test fewer CPUs with smp=N"

struct limit {
	char text[24];
};

/* Formats a limit as the shell's ulimit prints it. */
static struct limit limit_on(int resource, size_t unit)
{
	struct limit limit = {"unlimited"};
	struct rlimit value;

	if (getrlimit(resource, &value) == 0 && value.rlim_cur != RLIM_INFINITY)
		format(limit.text, sizeof(limit.text), "%lu", value.rlim_cur / unit);
	return limit;
}

void give_up_if_short(int error)
{
	if (error == EMFILE)
		bail_out(RAN_OUT_OF "open files. Raise `ulimit -n` (now %s)" OR_FEWER_CPUS,
			 limit_on(RLIMIT_NOFILE, 1).text);
	if (error == ENFILE)
		bail_out("Linux ran out of open files. Raise the sysctl fs.file-max");
	if (error == ENOMEM)
		bail_out(RAN_OUT_OF "memory. Raise `ulimit -v` (now %s), `ulimit -d` (now %s) or "
				    "the cgroup's memory.max" OR_FEWER_CPUS,
			 limit_on(RLIMIT_AS, KIB).text, limit_on(RLIMIT_DATA, KIB).text);
}

void give_up_if_short_of_tasks(int error)
{
	if (error == EAGAIN)
		bail_out(RAN_OUT_OF "threads. Raise `ulimit -u` (now %s) or the cgroup's "
				    "pids.max" OR_FEWER_CPUS,
			 limit_on(RLIMIT_NPROC, 1).text);
	give_up_if_short(error);
}

void give_up_unless_room_for(size_t size)
{
	size += (size_t)getpagesize();

	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		give_up_if_short(errno);
	else
		munmap(start, size);
}

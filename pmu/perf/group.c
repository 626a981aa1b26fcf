#include "pmu/perf/group.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmu/perf/pmu.h"
#include "pmu/perf/ring.h"
#include "pmu/perf/system.h"

#define READ_GROUP \
	(PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

static _Thread_local struct {
	unsigned size;
	int files[MAX_COUNTERS];
	/*
	 * The group is read through this member, which does not sample; it is -1 if there is none.
	 * A sampler reads only itself, or Linux's handler would read every counter for every
	 * sample.
	 */
	int reader;
} group = {.reader = -1};

struct perf_event_attr core_event(uint64_t select)
{
	return (struct perf_event_attr){
		.type = this_perf()->core_type,
		.config = select & ~BOTH_RINGS,
		.exclude_user = !(select & RING3),
		.exclude_kernel = !(select & RING0),
		.exclude_hv = 1,
		.exclude_guest = this_perf()->excludes_guests,
		.pinned = 1,
	};
}

int perf_open(struct perf_event_attr *event, bool whole_cpu, unsigned cpu, int leader)
{
	if (linux_system()->call != CALL_ALLOWED)
		return -ENOSYS;
	event->size = sizeof(*event);

	long file = syscall(SYS_perf_event_open, event, whole_cpu ? -1 : 0, cpu, leader, 0);

	if (file >= 0)
		return (int)file;
	give_up_if_short(errno);
	return -errno;
}

static int add(struct perf_event_attr *event, bool whole_cpu, unsigned cpu)
{
	bool leads = group.size == 0;

	event->disabled = leads;
	event->pinned &= leads;
	event->read_format = event->sample_period ? 0 : READ_GROUP;

	int file = perf_open(event, whole_cpu, cpu, leads ? -1 : group.files[0]);

	if (file < 0)
		return -file;
	if (group.reader < 0 && !event->sample_period)
		group.reader = (int)group.size;
	group.files[group.size++] = file;
	return 0;
}

int group_add(struct perf_event_attr event)
{
	return add(&event, false, this_perf()->cpu);
}

int group_add_for_cpu(struct perf_event_attr event, unsigned cpu)
{
	return add(&event, true, cpu);
}

unsigned group_size(void)
{
	return group.size;
}

int group_file(unsigned member)
{
	return member < group.size ? group.files[member] : -1;
}

void group_drop_last(void)
{
	close(group.files[--group.size]);
	if (group.reader == (int)group.size)
		group.reader = -1;
}

void group_close(void)
{
	ring_unmap();
	while (group.size)
		group_drop_last();
}

void group_start(void)
{
	ioctl(group_file(0), PERF_EVENT_IOC_ENABLE, 0);
}

void group_stop(void)
{
	ioctl(group_file(0), PERF_EVENT_IOC_DISABLE, 0);
}

/* If a pinned group found no free counters, read() on its leader returns 0. */
bool group_read(struct group_counts *counts)
{
	*counts = (struct group_counts){0};
	if (group.reader != 0 && read(group_file(0), counts->counts, sizeof(uint64_t)) <= 0)
		return false;
	return group.reader < 0 || read(group.files[group.reader], counts, sizeof(*counts)) > 0;
}

/* Since Linux 6.16 a throttle stops the whole group, and only its leader gets the record. */
bool group_map_ring(void)
{
	int error = ring_map_for_samples(group_file(0));

	for (unsigned member = 1; member < group.size && !error; member++) {
		if (ioctl(group.files[member], PERF_EVENT_IOC_SET_OUTPUT, group.files[0]) != 0)
			error = errno;
	}
	return perf_allowed(error, "a ring buffer");
}

bool group_sample(workload_function work, uint64_t a, uint64_t b)
{
	struct group_counts counts;

	if (!group_map_ring())
		return false;
	group_start();
	work(a, b);
	group_stop();
	if (!group_read(&counts))
		perf_disturbed("another user of the PMU took the counters");
	return true;
}

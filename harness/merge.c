#include "harness/merge.h"

#include "lib/cpus.h"
#include "lib/format.h"
#include "lib/string.h"

/* This has room for two lists that name every other CPU, and for a record with all its ranges. */
#define LINE_SIZE (10 * MAX_CPUS + 8 * RECORD_SIZE)

/*
 * An outlier is this many times the typical figure, and above a floor, since small figures vary
 * most.
 */
#define OUTLIER_FACTOR 8
#define OUTLIER_FLOOR  64

struct group {
	unsigned size;
	unsigned cpus[MAX_CPUS];
	const struct record *records[MAX_CPUS];
	int64_t least[MAX_NOISY_FIGURES], most[MAX_NOISY_FIGURES];
};

static char line[LINE_SIZE];
static size_t line_length;

#define APPEND(...) \
	(line_length += format(line + line_length, LINE_SIZE - line_length, __VA_ARGS__))

static struct record *take_twin(struct records *records, const struct record *wanted)
{
	while (records->first_unprinted < records->count &&
	       records->items[records->first_unprinted].printed)
		records->first_unprinted++;
	for (unsigned i = records->first_unprinted; i < records->count; i++) {
		struct record *record = &records->items[i];

		if (!record->printed && record->fingerprint == wanted->fingerprint) {
			record->printed = true;
			return record;
		}
	}
	return NULL;
}

static void gather(struct group *group, struct records *const *by_cpu, unsigned first,
		   unsigned cpus, const struct record *wanted)
{
	group->size = 0;
	memcpy(group->least, wanted->figures, sizeof(group->least));
	memcpy(group->most, wanted->figures, sizeof(group->most));
	for (unsigned cpu = first; cpu < cpus; cpu++) {
		if (!by_cpu[cpu] || by_cpu[cpu]->class != by_cpu[first]->class)
			continue;
		const struct record *twin = take_twin(by_cpu[cpu], wanted);

		if (!twin)
			continue;
		group->cpus[group->size] = cpu;
		group->records[group->size++] = twin;
		for (unsigned i = 0; i < wanted->figure_count; i++) {
			group->least[i] = MIN(group->least[i], twin->figures[i]);
			group->most[i] = MAX(group->most[i], twin->figures[i]);
		}
	}
}

/* The first noisy figure on which the CPUs differ; MAX_NOISY_FIGURES if there is none. */
static unsigned deciding_figure(const struct group *group)
{
	for (unsigned i = 0; i < group->records[0]->figure_count; i++) {
		if (group->least[i] != group->most[i])
			return i;
	}
	return MAX_NOISY_FIGURES;
}

/* Returns the record with the median of a figure, found by bisecting the figure's range. */
static const struct record *typical(const struct group *group, unsigned figure)
{
	int64_t low = group->least[figure];
	int64_t high = group->most[figure];

	while (low < high) {
		int64_t middle = low + (int64_t)(((uint64_t)high - (uint64_t)low) / 2);
		unsigned up_to_middle = 0;

		for (unsigned i = 0; i < group->size; i++)
			up_to_middle += group->records[i]->figures[figure] <= middle;
		if (2 * up_to_middle >= group->size)
			high = middle;
		else
			low = middle + 1;
	}
	unsigned member = 0;

	while (group->records[member]->figures[figure] != low)
		member++;
	return group->records[member];
}

static void append_cpus(const char *key, const unsigned *cpus, unsigned count)
{
	APPEND(" %s=", key);
	for (unsigned first = 0, last = 0; first < count; first = ++last) {
		while (last + 1 < count && cpus[last + 1] == cpus[last] + 1)
			last++;
		APPEND("%s%u", first ? "," : "", cpus[first]);
		if (last > first)
			APPEND("-%u", cpus[last]);
	}
}

static void append_pairs(const struct group *group, const struct record *record)
{
	unsigned figure = 0;

	for (const char *pair = record->text + record->head_length; *pair;) {
		if (*pair == ' ') {
			pair++;
			continue;
		}
		const char *end = pair_end(pair);
		bool noisy = *pair == NOISY_MARK;

		pair += noisy;
		APPEND(" %.*s", (int)(end - pair), pair);
		if (noisy && figure < record->figure_count &&
		    group->least[figure] != group->most[figure]) {
			int key_length = (int)(strchr(pair, '=') - pair);

			APPEND(" %.*s_min=%ld %.*s_max=%ld", key_length, pair, group->least[figure],
			       key_length, pair, group->most[figure]);
		}
		figure += noisy;
		pair = end;
	}
}

static bool far_above(int64_t high, int64_t low)
{
	return high > OUTLIER_FLOOR && high / OUTLIER_FACTOR > low;
}

static void append_outliers(const struct group *group, const struct record *usual, unsigned figure)
{
	static unsigned outliers[MAX_CPUS];
	unsigned count = 0;

	for (unsigned i = 0; i < group->size; i++) {
		int64_t value = group->records[i]->figures[figure];

		if (far_above(value, usual->figures[figure]) ||
		    far_above(usual->figures[figure], value))
			outliers[count++] = group->cpus[i];
	}
	if (count)
		append_cpus("outliers", outliers, count);
}

static struct merged compose(const struct group *group)
{
	unsigned figure = deciding_figure(group);
	bool differ = figure < MAX_NOISY_FIGURES;
	const struct record *record = differ ? typical(group, figure) : group->records[0];

	line_length = 0;
	APPEND("# %.*s", record->head_length, record->text);

	const char *cpus = line + line_length + strlen(" cpus=");

	append_cpus("cpus", group->cpus, group->size);

	struct merged merged = {line, cpus, (int)(line + line_length - cpus), record};

	append_pairs(group, record);
	/* If two CPUs differ, neither can be called the outlier. */
	if (differ && group->size > 2)
		append_outliers(group, record, figure);
	return merged;
}

void merge_records(struct records *const *by_cpu, unsigned cpus,
		   void (*print)(const struct merged *line))
{
	static struct group group;

	for (unsigned cpu = 0; cpu < cpus; cpu++) {
		if (!by_cpu[cpu])
			continue;
		for (unsigned i = by_cpu[cpu]->first_unprinted; i < by_cpu[cpu]->count; i++) {
			if (by_cpu[cpu]->items[i].printed)
				continue;
			gather(&group, by_cpu, cpu, cpus, &by_cpu[cpu]->items[i]);

			struct merged merged = compose(&group);

			print(&merged);
		}
	}
}

#include "harness/keys.h"

#include "lib/format.h"
#include "lib/string.h"

/* These keys are labels, which tell a check's records apart. So are the keys given to subject(). */
#define ALWAYS_LABELS \
	",active_cpus,counter,delivery,event,idle,mode,omitted,period,register,ring,select," \
	"source,unit,unmask,"

/* Each name has a comma on either side. */
struct names {
	char text[RECORD_SIZE];
};

static bool listed(const char *list, const char *key, size_t length)
{
	for (; list[1]; list = strchr(list + 1, ','))
		if (strnlen(list + 1, length + 1) > length && memcmp(list + 1, key, length) == 0 &&
		    list[length + 1] == ',')
			return true;
	return false;
}

static void add_name(struct names *names, const char *key, size_t length)
{
	size_t used = strlen(names->text);

	if (!listed(names->text, key, length) && used + length + 1 < sizeof(names->text))
		format(names->text + used, sizeof(names->text) - used, "%.*s,", (int)length, key);
}

static void sort_keys(const struct record *record, struct names *labels, struct names *noisy)
{
	for (const char *pair = record->text + record->head_length; *pair;) {
		const char *end = pair_end(pair);
		const char *equals = strchr(pair, '=');

		if (equals && equals < end) {
			size_t length = (size_t)(equals - pair);

			if (*pair == NOISY_MARK)
				add_name(noisy, pair + 1, length - 1);
			else if (pair < record->text + record->subject_end ||
				 listed(ALWAYS_LABELS, pair, length))
				add_name(labels, pair, length);
		}
		pair = *end ? end + 1 : end;
	}
}

static bool has_figures(const struct record *record)
{
	return starts_with(record->text, "data ") || starts_with(record->text, "histogram ");
}

/* Most CPUs' records repeat their neighbour's, and skipping those matters with a thousand CPUs. */
static bool repeats(const struct records *records, const struct records *neighbour, unsigned i)
{
	return neighbour && i < neighbour->count &&
	       neighbour->items[i].fingerprint == records->items[i].fingerprint;
}

static int without_commas(const struct names *names)
{
	return MAX((int)strlen(names->text) - 2, 0);
}

void describe_keys(const struct declaration *declaration, struct records *const *by_cpu,
		   unsigned cpus, void (*print)(const char *line))
{
	static char line[3 * RECORD_SIZE];
	struct names labels = {","};
	struct names noisy = {","};
	bool any = false;

	for (unsigned cpu = 0; cpu < cpus; cpu++) {
		for (unsigned i = 0; by_cpu[cpu] && i < by_cpu[cpu]->count; i++) {
			if (!has_figures(&by_cpu[cpu]->items[i]) ||
			    repeats(by_cpu[cpu], cpu ? by_cpu[cpu - 1] : NULL, i))
				continue;
			sort_keys(&by_cpu[cpu]->items[i], &labels, &noisy);
			any = true;
		}
	}
	if (!any)
		return;
	format(line, sizeof(line), "# keys check=%s judged=%d labels=\"%.*s\" noisy=\"%.*s\"",
	       declaration->name, declaration->kind != KIND_observation, without_commas(&labels),
	       labels.text + 1, without_commas(&noisy), noisy.text + 1);
	print(line);
}

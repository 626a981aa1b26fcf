#include "sequences/steps.h"

#include "lib/format.h"
#include "lib/number.h"
#include "lib/string.h"
#include "pmu/workloads.h"

#define ON_OR_OFF (BIT(WORD_ON) | BIT(WORD_OFF))

/* A step's arguments are, in this order: a word, a number, a value and a ring. */
static const struct form {
	const char *name;
	uint64_t words;
	uint32_t least, most; /* A step has a number if `most` is not 0. */
	bool has_value, has_ring;
} forms[STEP_KINDS] = {
	[STEP_WRMSR] = {"wrmsr", .most = UINT32_MAX, .has_value = true},
	[STEP_RDMSR] = {"rdmsr", .most = UINT32_MAX},
	[STEP_RDPMC] = {"rdpmc", .most = UINT32_MAX, .has_ring = true},
	[STEP_LVTPC] = {"lvtpc", .words = BIT(WORD_NMI) | BIT(WORD_FIXED) | BIT(WORD_MASKED) |
					  BIT(WORD_READ)},
	[STEP_RUN] = {"run", .least = 1, .most = MAX_RUN, .has_ring = true},
	[STEP_CPUID] = {"cpuid", .has_ring = true},
	[STEP_FORCED] = {"forced", .words = BIT(WORD_NOP) | BIT(WORD_BRANCH), .has_ring = true},
	[STEP_HALT] = {"halt", .least = MIN_HALT_US, .most = MAX_HALT_US},
	[STEP_PCE] = {"pce", .words = ON_OR_OFF},
	[STEP_HANDLER] = {"handler", .most = MAX_HANDLER},
	[STEP_CPU] = {"cpu", .most = STEP_CPUS - 1},
	[STEP_INIT] = {.name = "init"},
	[STEP_PAUSE] = {.name = "pause"},
	[STEP_MIGRATE] = {.name = "migrate"},
	[STEP_LBR] = {"lbr", .words = ON_OR_OFF | BIT(WORD_READ)},
	[STEP_PEBS] = {"pebs", .words = BIT(WORD_READ)},
};

static const char *const words[WORDS] = {"",   "nmi", "fixed", "masked", "read",
					 "on", "off", "nop",   "branch"};

size_t step_format(const struct step *step, char *text, size_t size)
{
	const struct form *form = &forms[step->kind];
	size_t used = format(text, size, "%s", form->name);

	if (form->words)
		used += format(text + used, size - used, ":%s", words[step->word]);
	if (form->most)
		used += format(text + used, size - used, form->most == UINT32_MAX ? ":%#x" : ":%u",
			       step->number);
	if (form->has_value)
		used += format(text + used, size - used, step->is_negative ? ":-%lu" : ":%#lx",
			       step->value);
	if (form->has_ring)
		used += format(text + used, size - used, ":ring%d", step->in_ring3 ? 3 : 0);
	return used;
}

/* Copies the text up to the next colon or comma, and skips the colon if there is one. */
static const char *take(const char **text, char part[STEP_TEXT_MAX])
{
	size_t length = 0;

	while (**text && **text != ':' && **text != ',' && length + 1 < STEP_TEXT_MAX)
		part[length++] = *(*text)++;
	part[length] = '\0';
	*text += **text == ':';
	return part;
}

static bool parse_arguments(const char **text, const struct form *form, struct step *step)
{
	char part[STEP_TEXT_MAX];
	uint64_t number = 0;

	if (form->words) {
		take(text, part);
		for_each_bit(word, form->words)
			step->word = strcmp(part, words[word]) ? step->word : word;
		if (!step->word)
			return false;
	}
	if (form->most && !parse_number_within(take(text, part), form->least, form->most, &number))
		return false;
	step->number = (uint32_t)number;
	if (form->has_value) {
		step->is_negative = *take(text, part) == '-';
		if (!parse_number(part + step->is_negative, &step->value))
			return false;
	}
	if (!form->has_ring)
		return true;
	step->in_ring3 = strcmp(take(text, part), "ring3") == 0;
	return step->in_ring3 || strcmp(part, "ring0") == 0;
}

bool sequence_parse(const char *text, struct sequence *sequence)
{
	for (sequence->count = 0; sequence->count < MAX_STEPS; text++) {
		char name[STEP_TEXT_MAX];
		struct step step = {0};

		take(&text, name);
		while (step.kind < STEP_KINDS && strcmp(name, forms[step.kind].name) != 0)
			step.kind++;
		if (step.kind == STEP_KINDS || !parse_arguments(&text, &forms[step.kind], &step))
			return false;
		sequence->steps[sequence->count++] = step;
		if (*text != ',')
			return !*text;
	}
	return false;
}

uint64_t laps_of(const struct step *step)
{
	return MAX(1, (step->number + LOOP_INSTRUCTIONS / 2) / LOOP_INSTRUCTIONS);
}

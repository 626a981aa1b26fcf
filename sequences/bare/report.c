/* Writes a disagreement to the log. */
#include "lib/format.h"
#include "sequences/bare/questions.h"

const char *reading_text(const struct ruling *ruling, char text[DEMAND_TEXT_MAX])
{
	if (ruling->has_read)
		format(text, DEMAND_TEXT_MAX, "0x%lx", ruling->value);
	else
		format(text, DEMAND_TEXT_MAX, "%s", ruling->faulted ? "fault" : "done");
	return text;
}

const char *demand_text(const struct ruling *ruling, char text[DEMAND_TEXT_MAX])
{
	if (ruling->demand == DEMAND_RANGE)
		format(text, DEMAND_TEXT_MAX, "0x%lx..0x%lx", ruling->least, ruling->most);
	else if (ruling->demand == DEMAND_BITS)
		format(text, DEMAND_TEXT_MAX, "0x%lx/0x%lx", ruling->least, ruling->most);
	else
		format(text, DEMAND_TEXT_MAX, "%s",
		       ruling->demand == DEMAND_FAULT	   ? "fault"
		       : ruling->demand == DEMAND_NO_FAULT ? "done"
							   : "any");
	return text;
}

void report_finding(struct check *check, const char *label, const struct disagreement *found)
{
	if (found->known && found->known->finding.name)
		record_finding(check, found->known->finding, "%sstep=%u", label, found->step + 1);
}

void report_failure(struct check *check, const char *label, const struct disagreement *found)
{
	char seen[DISCORD_TEXT_MAX];
	char read[DEMAND_TEXT_MAX];
	char demand[DEMAND_TEXT_MAX];

	subject(check, "%sstep=%u seen=\"%s\"", label, found->step + 1,
		discord_text(&found->ruling, seen));
	if (found->discord == DISCORD_NO_PMI)
		expect_word(check, "a step", "none", "PMI");
	else if (found->discord == DISCORD_UNDUE_PMI || found->discord == DISCORD_DELIVERY)
		expect_word(check, "a step", "PMI", "none");
	else
		expect_word(check, "a step", reading_text(&found->ruling, read),
			    demand_text(&found->ruling, demand));
}

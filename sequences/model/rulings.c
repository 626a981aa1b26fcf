#include "lib/format.h"
#include "sequences/model/state.h"

void object(struct model *model, unsigned step, enum discord discord, unsigned counter)
{
	struct ruling *ruling = &model->judgement->of[step];

	if (ruling->discord)
		return;
	ruling->discord = discord;
	ruling->counter = counter;
	if (!model->judgement->first)
		model->judgement->first = ruling;
}

uint64_t demand_bits(struct model *model, uint64_t expected, uint64_t mask)
{
	struct ruling *ruling = ruling_now(model);

	ruling->demand = DEMAND_BITS;
	ruling->least = expected & mask;
	ruling->most = mask;
	return (ruling->value ^ expected) & mask;
}

bool demand_access(struct model *model, enum demand demand)
{
	struct ruling *ruling = ruling_now(model);

	ruling->demand = demand;
	if (demand != DEMAND_NOTHING && ruling->faulted != (demand == DEMAND_FAULT))
		object(model, model->step, ruling->faulted ? DISCORD_FAULT : DISCORD_NO_FAULT,
		       NO_COUNTER);
	return !ruling->faulted;
}

const char *discord_text(const struct ruling *ruling, char text[DISCORD_TEXT_MAX])
{
	/* A text that begins with a space follows the name of the counter. */
	static const char *const texts[DISCORDS] = {
		[DISCORD_NONE] = "",
		[DISCORD_FAULT] = "a legal access raised #GP",
		[DISCORD_NO_FAULT] = "an access that must raise #GP did not",
		[DISCORD_LOW_COUNT] = " holds less than it should",
		[DISCORD_HIGH_COUNT] = " holds more than it should",
		[DISCORD_CONTROL] = "a register does not read as it was programmed",
		[DISCORD_NO_STATUS] = " lacks the status bit that is due",
		[DISCORD_UNDUE_STATUS] = " has a status bit that is not due",
		[DISCORD_NO_PMI] = " wrapped and no PMI came",
		[DISCORD_UNDUE_PMI] = "a PMI came that no overflow accounts for",
		[DISCORD_DELIVERY] = "a PMI came in another way than LVTPC says",
		[DISCORD_LVTPC] = "LVTPC has the wrong mask bit",
		[DISCORD_PEBS] = "PEBS wrote the wrong number of records",
		[DISCORD_LBR] = "LBR holds the wrong number of branches",
	};
	const char *words = texts[ruling->discord];

	if (*words == ' ')
		format(text, DISCORD_TEXT_MAX, "%scounter %u%s",
		       is_fixed(ruling->counter) ? "fixed " : "", ruling->counter % FIRST_FIXED,
		       words);
	else
		format(text, DISCORD_TEXT_MAX, "%s", words);
	return text;
}

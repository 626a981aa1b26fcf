#include "tools/emulator/machine/inspection.h"

#include "tools/emulator/machine/branches.h"
#include "tools/emulator/machine/mailbox.h"
#include "tools/emulator/machine/memory.h"

/*
 * After this many ticks, unused hooks on memory accesses have cost as much as removing them, which
 * makes QEMU translate all code anew.
 */
#define LONGEST_IDLE_HOOKS 100000000
/* No single run has this many events. Linux sets such a distant PMI even where it only counts. */
#define OUT_OF_REACH BIT(30)

static uint64_t idle_ticks;

/* Returns the page-table indexes of the highest 2 MiB that user space has mapped. */
static uint64_t top_of_process(const struct vcpu *cpu)
{
	uint64_t entry = cpu->vmcb->cr3, top = 0;

	for (unsigned level = 4; level > 1 && !(level < 4 && (entry & PTE_LARGE)); level--) {
		const uint64_t *table = guest_physical(entry & PTE_ADDRESS);
		unsigned index = TABLE_ENTRIES / (level == 4 ? 2 : 1) - 1;

		while (table && index && !(table[index] & PTE_PRESENT))
			index--;
		if (!table || !(table[index] & PTE_PRESENT))
			break;
		entry = table[index];
		top = top << TABLE_BITS | index;
	}
	return top;
}

/*
 * Identifies an address space. CR3 alone does not: Linux soon gives a dead process's CR3 to a new
 * one. But it chooses a new address for each stack.
 */
static uint64_t space_of(const struct vcpu *cpu)
{
	uint64_t seed = field(cpu->vmcb->cr3, PTE_ADDRESS);

	if (config->runs_linux && !cpu->nested.active)
		seed |= top_of_process(cpu) << 32;
	return random_next(&seed);
}

void inspection_begin(struct vcpu *cpu, bool user)
{
	struct inspection *inspection = &mailbox->inspection;
	const struct interest *interest = &inspection->interest;

	if (!pmu_details(&cpu->pmu, user) || !has_plugin)
		return;
	counters_interest(&cpu->pmu, user, &inspection->interest);
	if (interest->details & MEMORY_DETAILS) {
		mailbox_set_hooks(HOOKS_ACCESSES);
		idle_ticks = 0;
		inspection->space = space_of(cpu);
	}
	for (uint64_t i = 0; i < interest->alarm_count; i++)
		if (interest->alarms[i].after < OUT_OF_REACH)
			inspection->alarmed |= interest->alarms[i].details;
	inspection->in_user = user;
	inspection->is_running = true;
	inspection->culprit.details = 0;
	mailbox_transfer(REQUEST_CPU, 0, cpu->index, 0);
}

/* PEBS was told of the run's first instruction, and must record the one that rang the alarm. */
static void tag_culprit(struct vcpu *cpu, const struct culprit *culprit)
{
	struct pebs *pebs = &cpu->pmu.pebs;

	pebs->knows_op = culprit->details;
	if (pebs->knows_op)
		pebs->op = (struct tagged){
			.rip = linear_address(cpu, culprit->code),
			.data = culprit->data,
			.has_address = culprit->data,
			.details = culprit->details,
		};
}

void inspection_end(struct vcpu *cpu, const struct work *work)
{
	struct inspection *inspection = &mailbox->inspection;

	if (inspection->interest.alarm_count && cpu->pmu.pebs.armed && work->of[EVENT_TICKS] > 1)
		tag_culprit(cpu, &inspection->culprit);
	inspection->interest.details = inspection->interest.alarm_count = inspection->alarmed = 0;
	idle_ticks += work->of[EVENT_TICKS];
	if (mailbox->hooks == HOOKS_ACCESSES && idle_ticks > LONGEST_IDLE_HOOKS &&
	    !((pmu_details(&cpu->pmu, false) | pmu_details(&cpu->pmu, true)) & MEMORY_DETAILS))
		mailbox_set_hooks(HOOKS_BLOCKS);
}

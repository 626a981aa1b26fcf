/* Tells the model's LBR of taken branches while it is recording. */
#pragma once

#include "tools/emulator/machine/vcpu.h"
#include "tools/emulator/plugin/trail.h"

/* Call these around a run that stays in one ring, and before the run's work retires. */
void branches_follow(const struct vcpu *cpu, bool user);
void branches_collect(struct vcpu *cpu, bool user);
/* Returns the address at which the current process has code that the plugin reported. */
uint64_t linear_address(const struct vcpu *cpu, struct code_address code);

/* Records a far branch or an interruption that the emulator has just carried out. */
static inline void record_far_branch(struct vcpu *cpu, uint64_t from, bool from_user)
{
	if (cpu->pmu.lbr.recording)
		lbr_record(&cpu->pmu, (struct branch){.from = from,
						      .to = cpu->vmcb->rip,
						      .clock = clock_of(cpu),
						      .flow = FLOW_FAR,
						      .from_user = from_user,
						      .to_user = in_user(cpu)});
}

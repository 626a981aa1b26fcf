/* Has the plugin count the details that the model needs (plugin/inspection.c). */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Call these around a run that stays in one ring, and before the run's work retires. */
void inspection_begin(struct vcpu *cpu, bool user);
void inspection_end(struct vcpu *cpu, const struct work *work);

/* Tells IBS what the instruction at RIP is about to do. */
#pragma once

#include "tools/emulator/machine/vcpu.h"

void tag_next_instruction(struct vcpu *cpu);

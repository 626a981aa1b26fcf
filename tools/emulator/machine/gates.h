/* Transfers through the IDT and back in 64-bit mode. False, with nothing changed, if not plain. */
#pragma once

#include "tools/emulator/machine/vcpu.h"

struct gate_entry {
	unsigned vector;
	uint64_t return_rip;
	bool software, has_error_code;
	uint32_t error_code;
};

bool enter_gate(struct vcpu *cpu, const struct gate_entry *entry);
bool return_from_gate(struct vcpu *cpu);

/* MSRs that an operating system takes for granted, and that here only hold a value. */
#pragma once

#include "tools/emulator/model/access.h"

#define MSR_NB_CFG 0xc001001f

#define MAX_PLAIN_MSRS 256

struct vcpu;

struct plain_msrs {
	uint64_t changes[MAX_PLAIN_MSRS]; /* the bits that differ from the value at reset */
};

/* Returns false if this CPU has no such MSR. */
bool plain_msr_access(struct vcpu *cpu, struct access *access);
uint64_t plain_msr_value(const struct vcpu *cpu, uint32_t msr);

/*
 * A record of what the guest does with its PMU and its interrupts, from which the host makes the
 * trace and the account. The reader is tools/pmuprobe/emulation/account/journal.py. Call the
 * functions that add to it only while `journal_mode` is set.
 */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Keeps these functions off the pages that every exit runs through. */
#define RARE __attribute__((cold, noinline))

/* This copies config->journal_mode, so that an exit need not touch the configuration's page. */
extern enum journal_mode journal_mode;

RARE void journal_start(void);
/* Call before each run of the guest. It may lower the budget, and calls journal_listen(). */
RARE void journal_tend(struct vcpu *cpu, uint64_t *budget);
/* Now and then, sends the buffered records and stops the guest if the host has asked for that. */
RARE void journal_listen(struct vcpu *cpu);
/* Adds the last state of each CPU, and the screen. */
RARE void journal_end(void);

/* Makes the access of an RDMSR, WRMSR or RDPMC with `perform`, and records it. */
RARE bool journal_access(struct vcpu *cpu, struct access *access,
			 bool (*perform)(struct vcpu *, struct access *));
/* Records an access to the APIC's page, which is `ignored` unless the APIC is in xAPIC mode. */
RARE void journal_apic_page(struct vcpu *cpu, uint64_t address, bool write, uint32_t value,
			    bool ignored);
/* Tells the host at once that the guest is polling a port or address that will never change. */
RARE void journal_wait(struct vcpu *cpu, uint64_t address, bool is_memory);
RARE void journal_entry(struct vcpu *cpu, const struct interruption *interruption);
RARE void journal_iret(struct vcpu *cpu, uint64_t rip);

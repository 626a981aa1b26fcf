/*
 * The devices that someone else's kernel expects of a PC, and their wiring. They keep time by the
 * clock of the CPU that asks, and interrupt by that of CPU 0. QEMU's own timers cannot serve: its
 * clock counts the emulator's instructions too, and stands still while the guest sleeps. Call these
 * functions only while `is_pc` is set.
 */
#pragma once

#include "tools/emulator/machine/journal.h"

/* This copies config->is_pc, so that an exit need not touch the configuration's page. */
extern bool is_pc;

RARE void pc_start(void);
/* Raises the interrupts that are due. Call it before each run, and when a sleep ends. */
RARE void pc_tend(struct vcpu *cpu);
/* When this CPU must next call pc_tend(), or NEVER. */
RARE uint64_t pc_due(const struct vcpu *cpu);
/* Acknowledges the CPU's `external_vector` at the 8259s. */
RARE void pc_acknowledge(struct vcpu *cpu);

/* pc_read() returns false if none of these devices has the port. */
RARE bool pc_read(struct vcpu *cpu, uint16_t port, uint8_t *value);
RARE void pc_write(struct vcpu *cpu, uint16_t port, uint8_t value);

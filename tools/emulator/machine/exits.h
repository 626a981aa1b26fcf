/* The instructions that the emulator carries out for the guest. */
#pragma once

#include "tools/emulator/machine/vcpu.h"

void handle_exit(struct vcpu *cpu);

void emulate_cpuid(struct vcpu *cpu);
/* Returns false unless the CPUID at RIP is a hypercall. */
bool emulate_hypercall(struct vcpu *cpu);

void msrs_start(void);
/* Reads or writes an MSR without retiring an instruction. Returns false for a #GP. */
bool access_msr(struct vcpu *cpu, struct access *access);
void emulate_msr(struct vcpu *cpu, bool write);
void emulate_rdpmc(struct vcpu *cpu, bool unprivileged);

void ports_start(void);
void emulate_port(struct vcpu *cpu);

/* Sends an interrupt from the I/O APIC. `message` is laid out like the lower half of the ICR. */
void apic_send_from_device(uint32_t message, uint8_t destination, uint64_t now);
/* These access the local APIC, with all side effects. They return false where x2APIC raises #GP. */
bool apic_write(struct vcpu *cpu, unsigned reg, uint64_t value);
bool apic_read(struct vcpu *cpu, unsigned reg, uint64_t *value);

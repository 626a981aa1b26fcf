/* The guest's memory and instructions, as one of its CPUs sees them. */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Returns a pointer to a physical address of the guest, or NULL outside RAM. */
void *guest_physical(uint64_t address);
/* Is like guest_physical(), but goes through the nested page tables if a nested guest runs. */
void *guest_mapped(const struct vcpu *cpu, uint64_t address, uint64_t rights);
/* Returns NULL unless all `size` bytes lie in one page of RAM that has all of `rights`. */
void *guest_linear(const struct vcpu *cpu, uint64_t address, uint64_t size, uint64_t rights);
/* Returns log2 of the size of the page that holds a linear address. */
unsigned guest_page_shift(const struct vcpu *cpu, uint64_t address);
/* Looks through the 64-bit page tables for a 4 KiB page that ring 3 can execute. */
bool guest_find_user_code(const struct vcpu *cpu, const void *page, uint64_t *address);
uint64_t guest_physical_address(const void *pointer);
bool guest_read(const struct vcpu *cpu, uint64_t address, uint64_t size, void *to);
bool guest_write(const struct vcpu *cpu, uint64_t address, uint64_t size, uint64_t value);

bool guest_decode(const struct vcpu *cpu, uint64_t rip, struct instruction *instruction);
/* The linear address of the memory operand of the instruction at RIP, on the current CPU. */
uint64_t operand_address(struct vcpu *cpu, const struct instruction *instruction);
/* Where the instruction at RIP, a near branch, will go if it is taken. */
bool branch_target(struct vcpu *cpu, const struct instruction *instruction, uint64_t *target);

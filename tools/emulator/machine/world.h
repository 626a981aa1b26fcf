/* Runs the guest for an exact number of instructions, on the instruction clock of QEMU's -icount.
 */
#pragma once

#include "tools/emulator/machine/vcpu.h"

#define STANDING_INTERCEPTS \
	(INTERCEPT(EXIT_NMI) | INTERCEPT(EXIT_RDPMC) | INTERCEPT(EXIT_CPUID) | \
	 INTERCEPT(EXIT_HLT) | INTERCEPT(EXIT_IO) | INTERCEPT(EXIT_MSR) | \
	 INTERCEPT(EXIT_SHUTDOWN) | INTERCEPT(EXIT_MONITOR) | INTERCEPT(EXIT_MWAIT) | \
	 INTERCEPT(EXIT_INVLPGA) | SVM_INSTRUCTIONS)

/* Calibrates the switch to the guest, and ends the emulation if this QEMU cannot count exactly. */
void world_start(void);
/* Gives a VMCB the guest's memory, ports and MSRs. */
void world_prepare(struct vmcb *vmcb);
/* Adapts a VMCB for a nested guest, whose hypervisor may want to hear of every port and MSR. */
void world_prepare_nested(struct vmcb *vmcb, uint64_t page_table);
/* Puts a page of the emulator's at an address below 4 GiB, or with NULL takes it away. */
void world_map_device_page(uint64_t address, const void *page, bool writable);
void world_pass_port(uint16_t port, bool to_nested_guests);
void world_pass_msr(uint32_t msr);
/* The next run arms QEMU's timer anew. */
void world_forget_timer(void);

/* An MSR's bit for reads in one of SVM's maps, or NEVER. The next bit is for writes. */
uint64_t msr_map_bit(uint32_t msr);

/*
 * Returns how many instructions QEMU counted before the exit: at most `budget`, and perhaps fewer
 * even though the exit is the timer's (EXIT_NMI). A budget of 1 always makes progress.
 */
uint64_t world_run(struct vcpu *cpu, uint64_t budget);
/* Runs a few bytes of the emulator's own code as a 32-bit guest, and returns the exit code. */
uint64_t world_run_code(const uint8_t *code, size_t size, uint64_t dr7, uint64_t rax);

/* Sharing the boot CPU with UEFI's boot services. */
#pragma once

/* Disables interrupts and notes firmware's state. Call it once, before cpu_init(). */
void firmware_suspend(void);

/*
 * Runs `function` as firmware expects it: on its page tables and descriptors, with its interrupts
 * on and a large stack. Per-CPU data is out of reach there. No counter may be able to interrupt.
 */
void firmware_call(void (*function)(void *), void *argument);

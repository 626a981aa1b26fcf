/* Starting the other CPUs. To run code on them, use smp.h. */
#pragma once

#include "lib/types.h"

/* Reads the MADT, and returns the highest APIC ID of its first `limit` CPUs. */
uint32_t smp_discover(unsigned limit);

/* Starts CPUs until `limit` run, the boot CPU included. Returns NULL, or why it could not try. */
const char *smp_start(unsigned limit);

/*
 * A CPU calls smp_await_restart() inside a guarded call of smp_run(), one CPU at a time. It returns
 * after the boot CPU's smp_restart() has sent that CPU INIT and started it. Its interrupt gates and
 * APIC are then as at start-up. smp_restart() returns false if the CPU was not waiting, or did not
 * come back.
 */
void smp_await_restart(void);
bool smp_restart(unsigned index);

/* In smp.c: where a started CPU spends its life, and how the boot CPU prepares to call it. */
NORETURN void smp_serve(void);
void smp_listen(void);

/* Running code on every CPU. Between runs the other CPUs halt. */
#pragma once

#include "arch/x86/percpu.h"
#include "lib/types.h"

/*
 * The boot CPU calls this to run `function` on every online CPU, itself included, with interrupts
 * off. Once `function` has returned on the boot CPU, the others have `timeout_us` more. A CPU that
 * takes longer is lost: it goes offline, and the result is false. None of smp_run()'s IPIs reaches
 * a CPU while it is inside `function`.
 */
bool smp_run(void (*function)(void *), void *argument, uint64_t timeout_us);

/*
 * Waits for all the CPUs of this smp_run(). False if one does not come in time or has already
 * returned; every later barrier of the run then fails at once.
 */
bool smp_barrier(uint64_t timeout_us);

/*
 * Takes the calling CPU offline inside smp_run(), so that the boot CPU does not wait for it. The
 * boot CPU must not call this.
 */
NORETURN void smp_retire(void);

bool cpu_is_online(unsigned index);

/* How many CPUs firmware lists, whatever smp= and MAX_CPUS allow. */
unsigned cpus_found(void);

/* Why some CPUs that smp= allows could not be asked to start, or NULL. They have not failed. */
const char *why_cpus_left_out(void);

/* CPUs that were sent a start-up IPI and never came. They have no index. */
unsigned cpus_failed(void);
uint32_t failed_cpu_apic_id(unsigned nth);

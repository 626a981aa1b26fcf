/*
 * KVM's paravirtual clock, for what it tells a guest about its VM. See Linux's
 * Documentation/virt/kvm/x86/msr.rst, and KVM_KVMCLOCK_CTRL in api.rst.
 */
#pragma once

#include "lib/types.h"

bool kvmclock_is_offered(void);

/* Each CPU starts watching before the boot CPU announces the window, and stops when it is done. */
void kvmclock_watch(void);
void kvmclock_unwatch(void);

/* Whether the VMM has stopped this CPU and let it go on, since kvmclock_watch(). */
bool kvmclock_saw_stop(void);
/* Whether the VMM has also loaded the CPU's MSRs, as after a migration or from a snapshot. */
bool kvmclock_saw_reload(void);

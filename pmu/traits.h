/*
 * What a platform can do, and what it may do to a measurement while it is healthy. A check asks for
 * the trait that is the cause of its tolerance, never for who the platform is.
 */
#pragma once

#include "pmu/identity.h"

struct traits {
	/* Workloads can run in ring 0; counters can count there. */
	bool runs_in_ring0, counts_ring0;
	/* PMIs can come as a fixed vector as well as an NMI. */
	bool has_fixed_vector;
	/* The driver sees every interrupt, even one that is late or finds no source. */
	bool sees_interrupts;
	/*
	 * We are a process: system calls start and stop the counters, and Linux may throttle or
	 * preempt a sampling run, or have no room for its records.
	 */
	bool is_a_process;
	/* Linux is a paravirtual domain of Xen and runs in ring 3, so it is counted with us. */
	bool kernel_in_ring3;

	/* Another kernel has the real CPU: it interrupts us unseen, and manages power and errata.
	 */
	bool shares_cpu;
	/* The host may keep one of the listed counters, for its NMI watchdog. */
	bool may_lack_a_counter;
	/*
	 * The host may back a counter with a real one of another number, and then leaves PEBS off.
	 */
	bool may_move_counters;
	/* The host may leave a general counter at 0 for an event that it does not pass on. */
	bool may_filter_events;
	/* The host may move a counter that rests at 0 to 1, as Xen does. */
	bool may_skip_zero;
	/* The host may set status bits only at its own PMI: late, or never if INT is clear. */
	bool may_delay_status;
	/* The host may pass on CPUID bits for registers and units that it does not provide. */
	bool may_omit_registers;
};

/* Returns the traits that come from a hypervisor, if there is one. Each driver adds its own. */
static inline struct traits traits_beneath(const struct identity *cpu)
{
	return (struct traits){
		.shares_cpu = cpu->is_guest,
		.may_lack_a_counter = cpu->is_guest,
		.may_move_counters = cpu->is_guest,
		.may_filter_events = cpu->is_guest,
		.may_skip_zero = cpu->is_guest,
		.may_delay_status = cpu->is_guest,
		.may_omit_registers = cpu->is_guest,
	};
}

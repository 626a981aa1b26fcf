/*
 * Faults and noise. Each is a FAULT() in faults/, which the linker gathers: a name, what it needs
 * of the CPU, and hooks that bend the healthy model. Every hook is optional.
 */
#pragma once

#include "tools/emulator/model/counters.h"
#include "tools/emulator/model/ibs.h"
#include "tools/emulator/model/lbr.h"
#include "tools/emulator/model/pebs.h"

/* The state of one fault on one CPU. `seen`, `size`, `mark` and `value` are the fault's to use. */
struct fault_state {
	struct pmu *pmu;
	const struct fault *fault;
	uint64_t alarm_at; /* see fault_set_alarm() */
	uint64_t seen, size, mark, value;
};

/* Whether, and in which rings, a counter counts and interrupts. The `gate` hook may change it. */
struct gate {
	unsigned index;
	bool enabled, globally_enabled, in_kernel, in_user, interrupts;
};

struct overflow {
	unsigned index;
	bool sets_status, interrupts;
	bool status_waits; /* The status bit is set only when the PMI arrives. */
	uint64_t delay;	   /* ticks until the PMI arrives */
};

struct delivery {
	bool dropped, ignores_mask, masks;
};

/* Instructions that a hypervisor would have to emulate. */
enum trapped {
	TRAPPED_CPUID,
	TRAPPED_MSR,
	TRAPPED_IO,
};

struct fault_hooks {
	void (*reset)(struct fault_state *self);
	void (*cpuid)(struct fault_state *self, uint32_t leaf, struct cpuid_values *values);
	/* This hook may change the access, or answer it by setting its result. */
	void (*before_access)(struct fault_state *self, struct access *access);
	void (*after_access)(struct fault_state *self, struct access *access);
	void (*gate)(struct fault_state *self, struct gate *gate);
	void (*count)(struct fault_state *self, unsigned index, uint64_t *amount);
	void (*overflow)(struct fault_state *self, struct overflow *overflow);
	void (*deliver)(struct fault_state *self, struct delivery *delivery);
	void (*retired)(struct fault_state *self, const struct work *work);
	void (*trapped)(struct fault_state *self, enum trapped kind, struct work *work);
	void (*interrupt)(struct fault_state *self, bool from_user);
	void (*iret)(struct fault_state *self, bool to_user);
	void (*unmask)(struct fault_state *self);
	void (*alarm)(struct fault_state *self);
	void (*ibs_sample)(struct fault_state *self, struct ibs_sample *sample);
	void (*pebs_record)(struct fault_state *self, struct pebs_assist *assist);
	void (*branch)(struct fault_state *self, struct branch *branch);
	void (*wake)(struct fault_state *self, bool from_cc6, uint64_t *latency);
	void (*startup_ipi)(struct fault_state *self, bool *ignored);
};

#define HOOK_COUNT	 (sizeof(struct fault_hooks) / sizeof(void *))
#define HOOK_INDEX(hook) (offsetof(struct fault_hooks, hook) / sizeof(void *))

#define HASWELL_MODELS 0x3c, 0x3f, 0x45, 0x46

#define KVM    "KVMKVMKVM"
#define XEN    "XenVMMXenVMM"
#define VMWARE "VMwareVMware"

/* The host tool reads the fields up to `needs` from the ELF file (faults.py). */
struct __attribute__((aligned(512))) fault {
	/* The name is empty for a part of the noise that cannot be injected alone. */
	char name[48];
	char summary[112];
	/* If set, the CPU becomes a guest, with this CPUID signature unless it has one. */
	char hypervisor[16];
	uint64_t needs;
	/*
	 * Says whether healthy chips of this kind behave so, in which case --noise includes the
	 * fault.
	 */
	bool (*typical)(const struct pmu_spec *spec);
	struct fault_hooks on;
};

#define FAULT(id) static const struct fault id __attribute__((used, section("faults")))

#define MAX_INJECTED_FAULTS 32
#define MAX_ACTIVE_FAULTS   64 /* This leaves room for the injected faults and the noise. */

struct fault_set {
	uint64_t next_alarm;
	/* For each hook, a bit marks each state whose fault has that hook. */
	uint64_t hooked[HOOK_COUNT];
	bool noisy;
	uint64_t random;
	struct fault_state states[MAX_ACTIVE_FAULTS];
};

#define CALL_FAULTS(pmu, hook, ...) \
	for_each_bit(slot, (pmu)->faults.hooked[HOOK_INDEX(hook)]) \
	(pmu)->faults.states[slot].fault->on.hook(&(pmu)->faults.states[slot], ##__VA_ARGS__)

void faults_activate(struct pmu *pmu, const struct fault_choice *choice);
void faults_ring_alarms(struct pmu *pmu);

/* Calls the alarm hook once, after this many more instructions in any ring. */
void fault_set_alarm(struct fault_state *self, uint64_t instructions);
/* Returns a number from `low` to `high`, both included, which repeats for a seed. */
uint64_t fault_random(struct fault_state *self, uint64_t low, uint64_t high);
/* Returns `nominal`, or with noise from 3/4 to 3/2 of it. */
uint64_t fault_size(struct fault_state *self, uint64_t nominal);
/* Returns true on every nth call, where noise varies n. It uses `seen` and `size`. */
bool fault_every(struct fault_state *self, uint64_t n);
/* The highest general counter, which the synthetic faults break. */
unsigned fault_last_counter(const struct fault_state *self);
bool is_last_counter(const struct fault_state *self, const struct access *access,
		     enum pmu_register reg);

/* Values for `typical`. */
bool on_any_cpu(const struct pmu_spec *spec);
bool on_bare_metal(const struct pmu_spec *spec);
bool in_a_guest(const struct pmu_spec *spec);
/* Whether the CPU is Intel's family 6 and one of `models`, a list that ends with 0. */
bool is_intel_model(const struct pmu_spec *spec, const uint8_t *models);

/* A virtual CPU. All of them take turns on QEMU's one CPU, each with a clock of its own. */
#pragma once

#include "tools/emulator/config.h"
#include "tools/emulator/machine/spin.h"
#include "tools/emulator/machine/svm.h"
#include "tools/emulator/model/pmu.h"
#include "tools/emulator/x86/decode.h"
#include "tools/emulator/x86/registers.h"

/* What emulated work takes, in ticks of the TSC. Any other instruction takes one. */
enum cost {
	COST_SIMPLE = 20,
	COST_PAUSE = 40,
	COST_CPUID = 100,
	COST_PORT = 1000,
};

enum vcpu_state {
	VCPU_AWAITS_SIPI,
	VCPU_RUNS,
	VCPU_SPINS,
	VCPU_SLEEPS,
};

enum sleep {
	SLEEP_HLT,
	SLEEP_MWAIT,
	SLEEP_PORT,
};

#define PLAIN_MSRS   6
#define PLAIN_NB_CFG 0

struct vcpu {
	struct vmcb *vmcb;
	uint64_t gprs[GPR_COUNT];
	unsigned index, core;
	enum vcpu_state state;
	uint64_t due; /* the clock value at which a spinning or sleeping CPU goes on */
	enum sleep sleep;
	uint64_t woke_at;
	bool wakes_with_if_clear;
	bool shadow;	    /* the last instruction was STI or MOV SS */
	uint64_t hand_over; /* intercepts to drop for one step, so that QEMU does the work */
	bool hands_over_event;
	const struct core_type *type;
	struct spin spin;
	struct lapic lapic;
	struct pmu pmu;
	const uint64_t *monitored;
	uint64_t monitored_value;
	uint64_t tsc_aux, plain_msrs[PLAIN_MSRS];
	uint8_t fpu[512] __attribute__((aligned(16)));
};

extern struct vcpu vcpus[MAX_CPUS];
extern struct board board;

#define for_each_vcpu(cpu) \
	for (struct vcpu *cpu = vcpus; (cpu) < vcpus + config->cpu_count; (cpu)++)

static inline uint64_t clock_of(const struct vcpu *cpu)
{
	return cpu->pmu.now;
}

static inline bool in_user(const struct vcpu *cpu)
{
	return cpu->vmcb->cpl;
}

static inline bool in_long_mode(const struct vcpu *cpu)
{
	return (cpu->vmcb->efer & EFER_LMA) && (cpu->vmcb->cs.attributes & SEGMENT_LONG);
}

static inline void set_edx_eax(struct vcpu *cpu, uint64_t value)
{
	cpu->gprs[RAX] = (uint32_t)value;
	cpu->gprs[RDX] = value >> 32;
}

void vcpus_power_on(void);
void vcpu_init_signal(struct vcpu *cpu);
void vcpu_startup_signal(struct vcpu *cpu, unsigned page, uint64_t now);
void vcpu_flat_32_bit_state(struct vmcb *vmcb, uint32_t entry);
/* Gives this CPU the state that VMRUN does not switch. */
void vcpu_make_current(struct vcpu *cpu);
/* Brings FS, GS and TR in the current CPU's VMCB up to date. */
void vcpu_save_segments(struct vcpu *cpu);

void vcpu_retire(struct vcpu *cpu, bool user, const struct work *work);
/* Ends an instruction that the emulator carried out. */
void vcpu_complete(struct vcpu *cpu, unsigned length, enum cost cost);
void vcpu_complete_trapped(struct vcpu *cpu, unsigned length, enum cost cost, enum trapped kind);

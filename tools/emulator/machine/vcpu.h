/* A virtual CPU. All of them take turns on QEMU's one CPU, each with a clock of its own. */
#pragma once

#include "tools/emulator/config.h"
#include "tools/emulator/machine/nested/state.h"
#include "tools/emulator/machine/pace.h"
#include "tools/emulator/machine/plain_msrs.h"
#include "tools/emulator/machine/spin.h"
#include "tools/emulator/machine/svm.h"
#include "tools/emulator/model/pmu.h"
#include "tools/emulator/x86/decode.h"
#include "tools/emulator/x86/registers.h"

/*
 * These are the TSC ticks that an emulated instruction takes. One that QEMU runs takes a single
 * tick.
 */
enum cost {
	COST_PLAIN = 1,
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

/* These have the numbers that both SVM and VMX give them. */
enum interruption_kind {
	INTERRUPTION_EXTERNAL = 0,
	INTERRUPTION_NMI = 2,
	INTERRUPTION_EXCEPTION = 3,
	INTERRUPTION_SOFTWARE = 4,
};

/* Anything that enters a handler through the IDT. */
struct interruption {
	uint8_t kind, vector;
	uint8_t length; /* An INT has this length, and the handler returns behind it. */
	bool has_error_code;
	uint32_t error_code;
};

/* What the emulator leaves to QEMU for one step, because it is unusual or faults. */
enum hand_over {
	HAND_OVER_NOTHING,
	HAND_OVER_IRET,
	HAND_OVER_INT,
	HAND_OVER_SYSTEM_CALL,
	HAND_OVER_CR0_ACCESS,
	HAND_OVER_APIC_ACCESS,
	HAND_OVER_INTERRUPTION,
};

#define DEBUG_ADDRESSES 4
#define XSAVE_AREA_SIZE 2752 /* up to PKRU */

struct vcpu {
	struct vmcb *vmcb;
	uint64_t gprs[GPR_COUNT];
	unsigned index, core;
	enum vcpu_state state;
	uint64_t due; /* A spinning or sleeping CPU goes on when its clock reaches this. */
	enum sleep sleep;
	uint64_t woke_at;
	bool wakes_with_if_clear;
	bool shadow;		 /* The last instruction was STI or MOV SS. */
	bool in_repeat;		 /* The CPU is between two rounds of a REP. */
	uint8_t external_vector; /* The 8259s ask the CPU to take this, unless it is 0. */
	enum hand_over hand_over;
	struct interruption handed_over;
	struct {
		uint64_t rip, address;
		bool writes;
	} apic_step;
	struct nested nested;
	const struct core_type *type;
	struct spin spin;
	struct pace pace;
	struct lapic lapic;
	struct pmu pmu;
	const uint64_t *monitored;
	uint64_t monitored_value;
	uint64_t tsc_aux, xcr0;
	uint64_t debug_addresses[DEBUG_ADDRESSES];
	struct plain_msrs plain_msrs;
	uint8_t xsave_area[XSAVE_AREA_SIZE] __attribute__((aligned(64)));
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

static inline enum code_size code_size(const struct vcpu *cpu)
{
	if (in_long_mode(cpu))
		return CODE_64_BIT;
	return cpu->vmcb->cs.attributes & SEGMENT_32_BIT ? CODE_32_BIT : CODE_16_BIT;
}

static inline uint64_t linear_rip(const struct vcpu *cpu, uint64_t rip)
{
	return in_long_mode(cpu) ? rip : (uint32_t)(rip + cpu->vmcb->cs.base);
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
/* Loads the state of this CPU that VMRUN does not switch, such as vector and debug registers. */
void vcpu_make_current(struct vcpu *cpu);
/* Saves the state that vcpu_make_current() loaded, and leaves no CPU current. */
void vcpu_put_current_away(void);
/* Brings FS, GS, TR, LDTR and the system-call MSRs in the current CPU's VMCB up to date. */
void vcpu_save_segments(struct vcpu *cpu);
/* Calls vcpu_save_segments() for the current CPU, if there is one. */
void vcpu_update_segments(void);
/* Loads the registers that vcpu_save_segments() saves, so that changes to them take effect. */
void vcpu_load_segments(struct vcpu *cpu);

void vcpu_retire(struct vcpu *cpu, bool user, const struct work *work);
/* Ends an instruction that the emulator carried out. */
void vcpu_complete(struct vcpu *cpu, unsigned length, enum cost cost);
void vcpu_complete_access(struct vcpu *cpu, const struct instruction *instruction, enum cost cost,
			  enum detail access);
void vcpu_complete_trapped(struct vcpu *cpu, unsigned length, enum cost cost, enum trapped kind);

/* The states in which a virtual CPU starts, and the switch from one CPU to another. */
#include "tools/emulator/machine/vcpu.h"

#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/outcome.h"
#include "tools/emulator/machine/world.h"

#define DATA_SEGMENT (SEGMENT_PRESENT | SEGMENT_NOT_SYSTEM | SEGMENT_WRITABLE | SEGMENT_ACCESSED)
#define FLAT_SEGMENT (DATA_SEGMENT | SEGMENT_32_BIT | SEGMENT_GRANULAR)
#define DR6_AT_RESET 0xffff0ff0
#define DR7_AT_RESET 0x400

struct vcpu vcpus[MAX_CPUS];
struct board board;
static struct vmcb vmcbs[MAX_CPUS];
static struct vcpu *current;

static void real_mode_state(struct vmcb *vmcb)
{
	const struct segment data = {0, DATA_SEGMENT, UINT16_MAX, 0};

	vmcb->es = vmcb->cs = vmcb->ss = vmcb->ds = vmcb->fs = vmcb->gs = data;
	vmcb->gdtr = vmcb->idtr = vmcb->ldtr = vmcb->tr = (struct segment){.limit = UINT16_MAX};
	vmcb->cs.attributes |= SEGMENT_CODE;
	vmcb->cr0 = CR0_ET | CR0_NW | CR0_CD;
	vmcb->cr2 = vmcb->cr3 = vmcb->cr4 = vmcb->rip = vmcb->cpl = 0;
	vmcb->efer = EFER_SVME;
	vmcb->rflags = RFLAGS_ALWAYS;
	vmcb->dr6 = DR6_AT_RESET;
	vmcb->dr7 = DR7_AT_RESET;
	world_prepare(vmcb);
}

void vcpu_flat_32_bit_state(struct vmcb *vmcb, uint32_t entry)
{
	const struct segment data = {16, FLAT_SEGMENT, UINT32_MAX, 0};

	real_mode_state(vmcb);
	vmcb->es = vmcb->ss = vmcb->ds = vmcb->fs = vmcb->gs = data;
	vmcb->cs = (struct segment){8, FLAT_SEGMENT | SEGMENT_CODE, UINT32_MAX, 0};
	vmcb->idtr.limit = 0;
	vmcb->cr0 = CR0_ET | CR0_PE;
	vmcb->rip = entry;
}

static void power_on(struct vcpu *cpu, unsigned index)
{
	const struct cpu_place *place = &config->cpus[index];

	cpu->vmcb = &vmcbs[index];
	cpu->index = index;
	cpu->core = place->core;
	cpu->type = &config->core_types[place->core_type];
	cpu->lapic.spec = &cpu->type->spec;
	cpu->lapic.id = place->apic_id;
	cpu->lapic.base = LAPIC_ADDRESS | APIC_BASE_ENABLE | (index ? 0 : APIC_BASE_BSP) |
			  (config->starts_in_x2apic ? APIC_BASE_X2APIC : 0);
	vcpu_init_signal(cpu);
	cpu->pmu.spec = cpu->type->spec;
	cpu->pmu.lapic = &cpu->lapic;
	cpu->pmu.board = &board;
	cpu->pmu.cpu = index;
	pmu_reset(&cpu->pmu, &config->choice);
	__asm__ volatile("fxsave64 %0" : "=m"(cpu->fpu));
}

void vcpus_power_on(void)
{
	for_each_vcpu(cpu) power_on(cpu, cpu - vcpus);
	vcpu_flat_32_bit_state(vcpus->vmcb, config->entry);
	vcpus->gprs[RAX] = config->entry_eax;
	vcpus->gprs[RBX] = config->entry_ebx;
	vcpus->state = VCPU_RUNS;
}

/* INIT leaves the PMU as it is. */
void vcpu_init_signal(struct vcpu *cpu)
{
	lapic_init(&cpu->lapic);
	cpu->state = VCPU_AWAITS_SIPI;
	cpu->due = NEVER;
}

void vcpu_startup_signal(struct vcpu *cpu, unsigned page, uint64_t now)
{
	if (cpu->state != VCPU_AWAITS_SIPI || pmu_ignores_startup(&cpu->pmu))
		return;
	real_mode_state(cpu->vmcb);
	cpu->vmcb->cs.base = (uint64_t)page * PAGE_SIZE;
	cpu->vmcb->cs.selector = cpu->vmcb->cs.base / 16;
	cpu->state = VCPU_RUNS;
	cpu->lapic.nmi_pending = false;
	if (now > clock_of(cpu))
		pmu_idle(&cpu->pmu, now - clock_of(cpu), false);
	outcome_note_cpu_started();
}

void vcpu_save_segments(struct vcpu *cpu)
{
	__asm__ volatile("vmsave %0" : : "a"(cpu->vmcb) : "memory");
}

void vcpu_make_current(struct vcpu *cpu)
{
	if (cpu == current)
		return;
	if (current) {
		vcpu_save_segments(current);
		__asm__ volatile("fxsave64 %0" : "=m"(current->fpu));
	}
	current = cpu;
	__asm__ volatile("vmload %0; fxrstor64 %1" : : "a"(cpu->vmcb), "m"(cpu->fpu) : "memory");
	host_wrmsr(MSR_TSC_AUX, cpu->tsc_aux);
}

void vcpu_retire(struct vcpu *cpu, bool user, const struct work *work)
{
	spin_note_work(&cpu->spin, work);
	pmu_retire(&cpu->pmu, user, work);
}

static struct work pass_instruction(struct vcpu *cpu, unsigned length, enum cost cost)
{
	cpu->vmcb->rip += length;
	cpu->shadow = false;
	return (struct work){{[EVENT_TICKS] = cost, [EVENT_INSTRUCTIONS] = 1}};
}

void vcpu_complete(struct vcpu *cpu, unsigned length, enum cost cost)
{
	struct work work = pass_instruction(cpu, length, cost);

	vcpu_retire(cpu, in_user(cpu), &work);
}

void vcpu_complete_trapped(struct vcpu *cpu, unsigned length, enum cost cost, enum trapped kind)
{
	struct work work = pass_instruction(cpu, length, cost);

	pmu_instruction_trapped(&cpu->pmu, in_user(cpu), kind, &work);
	vcpu_retire(cpu, in_user(cpu), &work);
}

/* The states in which a virtual CPU starts, and the switch from one CPU to another. */
#include "tools/emulator/machine/vcpu.h"

#include "tools/emulator/machine/breakpoints.h"
#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/interrupts.h"
#include "tools/emulator/machine/mailbox.h"
#include "tools/emulator/machine/nested/nested.h"
#include "tools/emulator/machine/outcome.h"
#include "tools/emulator/machine/pebs_assist.h"
#include "tools/emulator/machine/world.h"

#define ENTRY_CS 8
#define ENTRY_DS 16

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
	real_mode_state(vmcb);
	vmcb->es = vmcb->ss = vmcb->ds = vmcb->fs = vmcb->gs = flat_segment(ENTRY_DS, FLAT_SEGMENT);
	vmcb->cs = flat_segment(ENTRY_CS, FLAT_SEGMENT | SEGMENT_CODE);
	vmcb->idtr.limit = 0;
	vmcb->cr0 = CR0_ET | CR0_PE;
	vmcb->rip = entry;
}

static void enter_long_mode(struct vmcb *vmcb, uint64_t cr3)
{
	vmcb->cs = flat_segment(ENTRY_CS, LONG_SEGMENT);
	vmcb->cr3 = cr3;
	vmcb->cr4 = CR4_PAE;
	vmcb->cr0 |= CR0_PG;
	vmcb->efer |= EFER_LME | EFER_LMA;
}

static uint32_t every_xsave_component(void)
{
	static uint32_t components;

	if (!components)
		components = host_cpuid(LEAF_XSAVE, 0).eax & XCR0_OFFERED;
	return components;
}

/* This leaves every component enabled in XCR0, as XRSTOR needs them. */
static void save_vector_state(struct vcpu *cpu)
{
	host_set_xcr0(every_xsave_component());
	__asm__ volatile("xsave64 %0" : "+m"(cpu->xsave_area) : "a"(UINT32_MAX), "d"(0));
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
	cpu->xcr0 = XCR0_X87;
	save_vector_state(cpu);
}

void vcpus_power_on(void)
{
	board.lacks_details = !has_plugin;
	for_each_vcpu(cpu) power_on(cpu, cpu - vcpus);
	vcpu_flat_32_bit_state(vcpus->vmcb, config->entry);
	if (config->entry_cr3)
		enter_long_mode(vcpus->vmcb, config->entry_cr3);
	vcpus->gprs[RAX] = config->entry_rax;
	vcpus->gprs[RBX] = config->entry_rbx;
	vcpus->gprs[RSI] = config->entry_rsi;
	vcpus->state = VCPU_RUNS;
}

/* INIT leaves the PMU as it is. */
void vcpu_init_signal(struct vcpu *cpu)
{
	lapic_init(&cpu->lapic);
	nested_reset(cpu);
	cpu->hand_over = HAND_OVER_NOTHING;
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

void vcpu_update_segments(void)
{
	if (current)
		vcpu_save_segments(current);
}

void vcpu_load_segments(struct vcpu *cpu)
{
	__asm__ volatile("vmload %0" : : "a"(cpu->vmcb) : "memory");
}

void vcpu_put_current_away(void)
{
	breakpoints_put_away(current);
	vcpu_save_segments(current);
	current->xcr0 = host_xcr0();
	save_vector_state(current);
	current = NULL;
}

void vcpu_make_current(struct vcpu *cpu)
{
	if (cpu == current)
		return;
	if (current)
		vcpu_put_current_away();
	else
		host_set_xcr0(every_xsave_component());
	current = cpu;
	breakpoints_take_up(cpu);
	vcpu_load_segments(cpu);
	__asm__ volatile("xrstor64 %0" : : "m"(cpu->xsave_area), "a"(UINT32_MAX), "d"(0));
	host_set_xcr0(cpu->xcr0);
	host_wrmsr(MSR_TSC_AUX, cpu->tsc_aux);
}

void vcpu_retire(struct vcpu *cpu, bool user, const struct work *work)
{
	spin_note_work(&cpu->spin, work);
	pmu_retire(&cpu->pmu, user, work);
	if (cpu->pmu.pebs.due)
		write_pebs_record(cpu);
}

static struct work one_instruction(enum cost cost)
{
	return (struct work){{[EVENT_TICKS] = cost, [EVENT_INSTRUCTIONS] = 1}};
}

static void pass_instruction(struct vcpu *cpu, unsigned length, const struct work *work)
{
	struct vmcb *vmcb = cpu->vmcb;

	vmcb->rip += length;
	vmcb->rflags &= ~RFLAGS_RF;
	cpu->shadow = false;
	vcpu_retire(cpu, in_user(cpu), work);
	if (vmcb->rflags & RFLAGS_TF) {
		vmcb->dr6 |= DR6_SINGLE_STEP;
		deliver_exception(cpu, VECTOR_DB, 0);
	}
}

void vcpu_complete(struct vcpu *cpu, unsigned length, enum cost cost)
{
	struct work work = one_instruction(cost);

	pass_instruction(cpu, length, &work);
}

void vcpu_complete_access(struct vcpu *cpu, const struct instruction *instruction, enum cost cost,
			  enum detail access)
{
	struct work work = one_instruction(cost);

	work.of[access] = 1;
	work.of[EVENT_LOCKED] = instruction->locked;
	pass_instruction(cpu, instruction->length, &work);
}

void vcpu_complete_trapped(struct vcpu *cpu, unsigned length, enum cost cost, enum trapped kind)
{
	struct work work = one_instruction(cost);

	pmu_instruction_trapped(&cpu->pmu, in_user(cpu), kind, &work);
	pass_instruction(cpu, length, &work);
}

#include "tools/emulator/machine/world.h"

#include "lib/string.h"
#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/outcome.h"

#define MSR_VM_HSAVE_PA 0xc0010117
#define DIVIDE_BY_1	0xb
#define GATE_TO_CODE	(UINT64_C(0x8e) << 40 | 8 << 16)
#define LONGEST_RUN	BIT(28)
/* A timer that is due sooner than this is not worth keeping: it would only cost an exit. */
#define SHORTEST_LEFTOVER 4000

#define XCR_GROUP     2	     /* ModRM's reg field in XGETBV and XSETBV */
#define MSR_MAP_RANGE 0x2000 /* MSRs in each of the map's three ranges */

uint64_t switch_to_guest(uint64_t *gprs, struct vmcb *vmcb, uint64_t clock, uint32_t timer_count);
void ignore_interrupt(void);

uint64_t host_idt[2 * (VECTOR_NMI + 1)];

static struct __attribute__((aligned(PAGE_SIZE))) {
	uint8_t host_state[PAGE_SIZE];
	uint64_t nested_root[512], nested_gigabytes[512];
	uint64_t io_map[3 * 512], msr_map[2 * 512];
} pages;

/* The emulator's own instructions that the TSC and the timer see around a run. */
static uint64_t switch_length, timer_lead;
/* Whether QEMU counts an intercepted INT n, or an instruction that it refuses as it translates. */
static uint64_t counts_swint, counts_refused;
static uint64_t timer_expiry;

static void host_lapic_write(unsigned reg, uint32_t value)
{
	*(volatile uint32_t *)host_pointer(LAPIC_ADDRESS + reg * UINT64_C(16)) = value;
}

void world_prepare(struct vmcb *vmcb)
{
	vmcb->intercepts = STANDING_INTERCEPTS;
	vmcb->intercept_exceptions = UINT32_MAX;
	vmcb->io_map = (uint64_t)pages.io_map;
	vmcb->msr_map = (uint64_t)pages.msr_map;
	vmcb->nested_cr3 = (uint64_t)pages.nested_root;
	vmcb->nested_paging = 1;
	vmcb->asid = 1;
	vmcb->interrupt_control = V_INTR_MASKING;
}

void world_pass_port(uint16_t port)
{
	pages.io_map[port / 64] &= ~BIT(port % 64);
}

/* For the first two ranges, which start at 0 and 0xC0000000. */
void world_pass_msr(uint32_t msr)
{
	unsigned bit = 2 * (msr % MSR_MAP_RANGE + (msr < MSR_MAP_RANGE ? 0 : MSR_MAP_RANGE));

	pages.msr_map[bit / 64] &= ~(BITS(1, 0) << bit % 64);
}

/* QEMU counts an instruction that it refuses while translating, but not one that faults as it runs.
 */
static bool refused_in_translation(struct vcpu *cpu, unsigned vector)
{
	struct instruction instruction;

	if (!guest_decode(cpu, cpu->vmcb->rip, &instruction))
		return vector == VECTOR_UD;
	switch (instruction.opcode) {
	case MAP_0F + 0x05: /* SYSCALL */
		return false;
	case MAP_0F + 0x07: /* SYSRET */
		return vector == VECTOR_GP;
	case MAP_0F + 0x01:
		if (instruction.reg == XCR_GROUP && !instruction.has_memory)
			return false;
		return vector == VECTOR_UD || in_user(cpu);
	case 0xcc ... 0xcd: /* INT3 and INT, through a gate that forbids them */
		return true;
	case 0xf4:			      /* HLT */
	case 0xfa ... 0xfb:		      /* CLI, STI */
	case MAP_0F + 0x00:		      /* LLDT, LTR */
	case MAP_0F + 0x06:		      /* CLTS */
	case MAP_0F + 0x08 ... MAP_0F + 0x09: /* INVD, WBINVD */
	case MAP_0F + 0x20 ... MAP_0F + 0x23: /* control and debug registers */
	case MAP_0F + 0x30:		      /* WRMSR */
	case MAP_0F + 0x32:		      /* RDMSR */
		return vector == VECTOR_UD || in_user(cpu);
	default:
		return vector == VECTOR_UD;
	}
}

static uint64_t counted_but_not_retired(struct vcpu *cpu)
{
	uint64_t exit = cpu->vmcb->exit_code;

	switch (exit) {
	case EXIT_SWINT:
		return counts_swint;
	case EXIT_EXCEPTION + VECTOR_NM:
		return counts_refused;
	case EXIT_EXCEPTION + VECTOR_UD:
	case EXIT_EXCEPTION + VECTOR_GP:
		return refused_in_translation(cpu, exit - EXIT_EXCEPTION) ? counts_refused : 0;
	default:
		return 0;
	}
}

/*
 * Arming QEMU's timer is costly. The emulator's own instructions use up the timer too, so one that
 * is still running from an earlier entry can only stop the guest early, never late.
 */
static uint32_t timer_count_for(uint64_t budget)
{
	uint64_t now = __builtin_ia32_rdtsc();

	if (timer_expiry > now + SHORTEST_LEFTOVER &&
	    timer_expiry - now + SHORTEST_LEFTOVER < budget)
		return 0;
	lower(&budget, LONGEST_RUN);
	timer_expiry = now + budget;
	return budget + timer_lead;
}

uint64_t world_run(struct vcpu *cpu, uint64_t budget)
{
	struct vmcb *vmcb = cpu->vmcb;

	vmcb->rax = cpu->gprs[RAX];
	vmcb->rsp = cpu->gprs[RSP];
	/* The switch's own instructions come before the guest's first, so its TSC starts earlier.
	 */
	uint64_t counted = switch_to_guest(cpu->gprs, vmcb, clock_of(cpu) - switch_length / 2,
					   timer_count_for(budget)) -
			   switch_length;

	cpu->gprs[RAX] = vmcb->rax;
	cpu->gprs[RSP] = vmcb->rsp;
	statistics.exits++;
	return counted - least(counted, counted_but_not_retired(cpu));
}

#define PROBE_NOPS   200
#define PROBE_BUDGET 100
#define OPCODE_NOP   0x90
#define OPCODE_HLT   0xf4
#define OPCODE_INT3  0xcc
#define OPCODE_UD2   0x0b0f

/* Runs NOPs and then `last` from guest address 0, which the loader leaves free. */
static uint64_t probe(uint16_t last, uint64_t budget, uint64_t expected_exit, uint64_t *rip)
{
	static struct vmcb vmcb;
	static struct vcpu cpu = {.vmcb = &vmcb};
	uint8_t *code = guest_physical(0);

	memset(code, OPCODE_NOP, PROBE_NOPS);
	memcpy(code + PROBE_NOPS, &last, sizeof(last));
	vcpu_flat_32_bit_state(&vmcb, 0);
	timer_expiry = 0;
	uint64_t counted = world_run(&cpu, budget);

	memset(code, 0, PROBE_NOPS + sizeof(last));
	if (vmcb.exit_code != expected_exit)
		end_fatally("this QEMU's SVM gave exit %#lx where %#lx was due; is -icount on?",
			    vmcb.exit_code, expected_exit);
	*rip = vmcb.rip;
	return counted;
}

static void calibrate(void)
{
	uint64_t rip;

	switch_length = probe(OPCODE_HLT, NEVER, EXIT_HLT, &rip) - PROBE_NOPS;
	counts_swint = probe(OPCODE_INT3, NEVER, EXIT_SWINT, &rip) - PROBE_NOPS;
	counts_refused = probe(OPCODE_UD2, NEVER, EXIT_EXCEPTION + VECTOR_UD, &rip) - PROBE_NOPS;
	timer_lead = PROBE_BUDGET - probe(OPCODE_HLT, PROBE_BUDGET, EXIT_NMI, &rip);
	for (uint64_t budget = 1; budget < PROBE_NOPS; budget *= 13)
		if (probe(OPCODE_HLT, budget, EXIT_NMI, &rip) != budget || rip != budget ||
		    counts_swint > 1 || counts_refused > 1)
			end_fatally("this QEMU's -icount does not count and stop exactly");
	statistics.exits = 0;
}

void world_start(void)
{
	const uint64_t anyone = PTE_PRESENT | PTE_WRITABLE | PTE_USER | PTE_ACCESSED;
	uint64_t handler = (uint64_t)ignore_interrupt;

	host_idt[2 * (size_t)VECTOR_NMI] = (uint16_t)handler | GATE_TO_CODE | handler >> 16 << 48;
	host_lapic_write(LAPIC_SVR, SVR_ENABLE | LVT_VECTOR);
	host_lapic_write(LAPIC_TIMER_DIVIDE, DIVIDE_BY_1);
	host_lapic_write(LAPIC_LVT_TIMER, with_field(0, LVT_MODE, MODE_NMI));
	host_wrmsr(MSR_VM_HSAVE_PA, (uint64_t)pages.host_state);

	/* One page is all of the guest's RAM, so the emulator's own memory is out of its reach. */
	pages.nested_root[0] = (uint64_t)pages.nested_gigabytes | anyone;
	pages.nested_gigabytes[0] = GUEST_RAM_BASE | anyone | PTE_LARGE | PTE_DIRTY;
	memset(pages.io_map, UINT8_MAX, sizeof(pages.io_map));
	memset(pages.msr_map, UINT8_MAX, sizeof(pages.msr_map));
	calibrate();
}

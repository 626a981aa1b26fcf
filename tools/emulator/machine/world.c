#include "tools/emulator/machine/world.h"

#include "lib/string.h"
#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/mailbox.h"
#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/outcome.h"

#define MSR_VM_HSAVE_PA 0xc0010117
#define DIVIDE_BY_1	0xb
#define GATE_TO_CODE	(UINT64_C(0x8e) << 40 | 8 << 16)
#define LONGEST_RUN	BIT(28)
/* A timer that is due sooner than this is not worth keeping: it would only cost an exit. */
#define SHORTEST_LEFTOVER 4000

#define MSR_MAP_RANGE 0x2000 /* MSRs in each of the map's three ranges */

uint64_t switch_to_guest(uint64_t *gprs, struct vmcb *vmcb, uint64_t clock, uint32_t timer_count);
void ignore_interrupt(void);

uint64_t host_idt[2 * (VECTOR_NMI + 1)];

static struct __attribute__((aligned(PAGE_SIZE))) {
	uint8_t host_state[PAGE_SIZE];
	uint64_t nested_root[512], nested_gigabytes[512];
	uint64_t device_directory[512], device_table[512];
	/* Index 0 is for the guest, and index 1 for nested guests. */
	uint64_t io_maps[2][3 * 512], msr_maps[2][2 * 512];
} pages;

/* The emulator's own instructions that the TSC and the timer see around a run. */
static uint64_t switch_length, timer_lead;
static uint64_t timer_expiry;

static void host_lapic_write(unsigned reg, uint32_t value)
{
	*(volatile uint32_t *)host_pointer(LAPIC_ADDRESS + reg * UINT64_C(16)) = value;
}

void world_prepare(struct vmcb *vmcb)
{
	vmcb->intercepts = STANDING_INTERCEPTS;
	vmcb->intercept_exceptions = UINT32_MAX;
	vmcb->io_map = (uint64_t)pages.io_maps[false];
	vmcb->msr_map = (uint64_t)pages.msr_maps[false];
	vmcb->nested_cr3 = (uint64_t)pages.nested_root;
	vmcb->nested_paging = 1;
	vmcb->asid = 1;
	vmcb->interrupt_control = V_INTR_MASKING;
}

void world_prepare_nested(struct vmcb *vmcb, uint64_t page_table)
{
	vmcb->io_map = (uint64_t)pages.io_maps[true];
	vmcb->msr_map = (uint64_t)pages.msr_maps[true];
	vmcb->nested_cr3 = page_table ? page_table : (uint64_t)pages.nested_root;
}

void world_map_device_page(uint64_t address, const void *page, bool writable)
{
	const uint64_t readable = PTE_PRESENT | PTE_USER | PTE_ACCESSED;
	const uint64_t table = readable | PTE_WRITABLE, number = address / PAGE_SIZE;

	pages.nested_gigabytes[address / GIB] = page ? (uint64_t)pages.device_directory | table : 0;
	pages.device_directory[number / TABLE_ENTRIES % TABLE_ENTRIES] =
		page ? (uint64_t)pages.device_table | table : 0;
	pages.device_table[number % TABLE_ENTRIES] =
		page ? (uint64_t)page | (writable ? table : readable) : 0;
}

void world_pass_port(uint16_t port, bool to_nested_guests)
{
	pages.io_maps[to_nested_guests][port / 64] &= ~BIT(port % 64);
}

uint64_t msr_map_bit(uint32_t msr)
{
	static const uint32_t ranges[] = {0, 0xc0000000, 0xc0010000};

	for (uint64_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (within(msr, ranges[i], MSR_MAP_RANGE))
			return 2 * (i * MSR_MAP_RANGE + msr - ranges[i]);
	return NEVER;
}

void world_pass_msr(uint32_t msr)
{
	uint64_t bit = msr_map_bit(msr);

	pages.msr_maps[false][bit / 64] &= ~(BITS(1, 0) << bit % 64);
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

void world_forget_timer(void)
{
	timer_expiry = 0;
}

uint64_t world_run(struct vcpu *cpu, uint64_t budget)
{
	struct vmcb *vmcb = cpu->vmcb;

	vmcb->rax = cpu->gprs[RAX];
	vmcb->rsp = cpu->gprs[RSP];
	/* The switch's own instructions come before the guest's first, so its TSC starts earlier.
	 */
	uint64_t tsc = clock_of(cpu) + cpu->nested.tsc_offset - switch_length / 2;
	uint64_t counted =
		switch_to_guest(cpu->gprs, vmcb, tsc, timer_count_for(budget)) - switch_length;

	cpu->gprs[RAX] = vmcb->rax;
	cpu->gprs[RSP] = vmcb->rsp;
	statistics.exits++;
	return counted;
}

#define PROBE_NOPS   200
#define PROBE_BUDGET 100
#define OPCODE_NOP   0x90
#define OPCODE_HLT   0xf4

static struct vmcb probed;
static struct vcpu prober = {.vmcb = &probed};

/* Runs code at guest address 0, and puts back what was there. */
static uint64_t run_code(const uint8_t *code, size_t size, uint64_t budget)
{
	uint8_t covered[PROBE_NOPS + 1];

	memcpy(covered, guest_physical(0), size);
	memcpy(guest_physical(0), code, size);
	world_forget_timer();

	uint64_t counted = world_run(&prober, budget);

	memcpy(guest_physical(0), covered, size);
	return counted;
}

uint64_t world_run_code(const uint8_t *code, size_t size, uint64_t dr7, uint64_t rax)
{
	vcpu_flat_32_bit_state(&probed, 0);
	probed.intercepts |= INTERCEPT(EXIT_XSETBV);
	probed.dr7 = dr7;
	prober.gprs[RAX] = rax;
	run_code(code, size, NEVER);
	return probed.exit_code;
}

static uint64_t probe(uint64_t budget, uint64_t expected_exit, uint64_t *rip)
{
	static const uint8_t code[] = {[0 ... PROBE_NOPS - 1] = OPCODE_NOP, OPCODE_HLT};

	vcpu_flat_32_bit_state(&probed, 0);

	uint64_t counted = run_code(code, sizeof(code), budget);

	if (probed.exit_code != expected_exit)
		end_fatally("this QEMU's SVM gave exit %#lx where %#lx was due; is -icount on?",
			    probed.exit_code, expected_exit);
	*rip = probed.rip;
	return counted;
}

/* With CR4.OSXSAVE clear, XSETBV is an invalid opcode on a QEMU that does not intercept it. */
static bool intercepts_xsetbv(void)
{
	static const uint8_t code[] = {0x0f, 0x01, 0xd1};

	return world_run_code(code, sizeof(code), DR7_AT_RESET, 0) == EXIT_XSETBV;
}

static void calibrate(void)
{
	uint64_t rip;

	switch_length = probe(NEVER, EXIT_HLT, &rip) - PROBE_NOPS;
	timer_lead = PROBE_BUDGET - probe(PROBE_BUDGET, EXIT_NMI, &rip);
	for (uint64_t budget = 1; budget < PROBE_NOPS; budget *= 13)
		if (probe(budget, EXIT_NMI, &rip) != budget || rip != budget)
			end_fatally("this QEMU's -icount does not count and stop exactly");
	mailbox->needs_xsetbv_hook = !intercepts_xsetbv();
	statistics.exits = 0;
}

/* Pages of 1 GiB keep QEMU's walks short. A second such page covers the emulator's memory too. */
static void map_guest_ram(void)
{
	const uint64_t table = PTE_PRESENT | PTE_WRITABLE | PTE_USER | PTE_ACCESSED;

	pages.nested_root[0] = (uint64_t)pages.nested_gigabytes | table;
	for (uint64_t address = 0; address < config->ram_size; address += GIB)
		pages.nested_gigabytes[address / GIB] = address | table | PTE_LARGE | PTE_DIRTY;
}

void world_start(void)
{
	uint64_t handler = (uint64_t)ignore_interrupt;

	host_idt[2 * (size_t)VECTOR_NMI] = (uint16_t)handler | GATE_TO_CODE | handler >> 16 << 48;
	host_lapic_write(LAPIC_SVR, SVR_ENABLE | LVT_VECTOR);
	host_lapic_write(LAPIC_TIMER_DIVIDE, DIVIDE_BY_1);
	host_lapic_write(LAPIC_LVT_TIMER, with_field(0, LVT_MODE, MODE_NMI));
	/* The plugin ends a run through LINT1 (plugin/monitor.c). */
	host_lapic_write(LAPIC_LVT_LINT1, with_field(0, LVT_MODE, MODE_NMI));
	host_wrmsr(MSR_VM_HSAVE_PA, (uint64_t)pages.host_state);

	map_guest_ram();
	memset(pages.io_maps, UINT8_MAX, sizeof(pages.io_maps));
	memset(pages.msr_maps, UINT8_MAX, sizeof(pages.msr_maps));
	calibrate();
}

#include "tools/emulator/machine/debugger.h"

#include "tools/emulator/machine/breakpoints.h"
#include "tools/emulator/machine/gates.h"
#include "tools/emulator/machine/mailbox.h"
#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/outcome.h"
#include "tools/emulator/machine/tally.h"

#define MAX_BREAKPOINTS 256
#define DR7_ENABLES	BITS(7, 0)
#define DR7_EACH_LOCAL	0x55
#define DR6_BREAKPOINTS BITS(3, 0)
/* The emulator runs code of its own from address 0 while breakpoints are armed. */
#define PROBE_CODE_SIZE 16

/* Each comment gives the command's arguments. gdb/target.py has the same numbers. */
enum command_kind {
	COMMAND_REGISTERS,    /* None. The answer is `struct registers`. */
	COMMAND_MEMORY,	      /* A linear address and a size. The answer is 0, or 1 and bytes. */
	COMMAND_SET_REGISTER, /* The register's index in `struct registers`, and a value. */
	COMMAND_SET_MEMORY,   /* A linear address that can be read, and a byte. */
	COMMAND_BREAKPOINTS,  /* A count. That many addresses follow the command. */
	COMMAND_RESUME,	      /* Whether the CPU is to step. */
};

struct command {
	uint64_t kind, cpu, first, second;
};

struct registers {
	uint64_t gprs[GPR_COUNT], rip, rflags;
	uint64_t selectors[6];
	uint64_t in_long_mode;
};

bool is_debugged;

static uint64_t breakpoints[MAX_BREAKPOINTS], breakpoint_count;
static struct vcpu *stepped;

/* Where each CPU was last stopped. It must leave that place before it can stop again. */
static struct place {
	uint64_t rip, instructions;
} places[MAX_CPUS];

/*
 * While is_on, the debugger has borrowed the debug registers. dr6 and dr7 keep the guest's values.
 */
static struct {
	bool is_on;
	uint64_t dr6, dr7;
} loan;

static bool uses_debug_register[MAX_CPUS]; /* The CPU's next instruction accesses one. */

/* The host ends the emulation by closing the stream. */
static void transfer(const struct vcpu *cpu, enum request request, const void *data, uint64_t size)
{
	if (mailbox_transfer(request, STREAM_DEBUGGER, (uint64_t)data, size) < 0)
		end_fatally("CPU %u was stopped by GDB at %#lx", cpu->index, cpu->vmcb->rip);
}

static void send_registers(struct vcpu *cpu)
{
	const struct vmcb *vmcb = cpu->vmcb;

	vcpu_update_segments();

	struct registers registers = {
		.rip = vmcb->rip,
		.rflags = vmcb->rflags,
		.selectors = {vmcb->cs.selector, vmcb->ss.selector, vmcb->ds.selector,
			      vmcb->es.selector, vmcb->fs.selector, vmcb->gs.selector},
		.in_long_mode = in_long_mode(cpu),
	};

	for (unsigned i = 0; i < GPR_COUNT; i++)
		registers.gprs[i] = cpu->gprs[i];
	transfer(cpu, REQUEST_WRITE, &registers, sizeof(registers));
}

/* Only RAM is read, since reading a device could change it. */
static void send_memory(const struct vcpu *cpu, uint64_t address, uint64_t size)
{
	static uint8_t answer[1 + PAGE_SIZE];

	answer[0] = size <= PAGE_SIZE && guest_read(cpu, address, size, answer + 1);
	transfer(cpu, REQUEST_WRITE, answer, answer[0] ? 1 + size : 1);
}

static void set_register(struct vcpu *cpu, uint64_t place, uint64_t value)
{
	if (place < GPR_COUNT)
		cpu->gprs[place] = value;
	else if (place == GPR_COUNT)
		cpu->vmcb->rip = value;
	else
		cpu->vmcb->rflags = (value & RFLAGS_VALID) | RFLAGS_ALWAYS;
}

static void set_memory(const struct vcpu *cpu, uint64_t address, uint8_t value)
{
	uint8_t *byte = guest_linear(cpu, address, 1, 0);

	if (byte)
		*byte = value;
}

static void mark_place(const struct vcpu *cpu)
{
	places[cpu->index] = (struct place){cpu->vmcb->rip, cpu->pmu.instructions};
}

static bool has_moved(const struct vcpu *cpu)
{
	return cpu->vmcb->rip != places[cpu->index].rip ||
	       cpu->pmu.instructions != places[cpu->index].instructions;
}

void debugger_stop(struct vcpu *cpu, enum stop_reason reason)
{
	const uint64_t news[] = {reason, cpu->index};
	struct command command = {0};
	struct vcpu *named;

	transfer(cpu, REQUEST_WRITE, news, sizeof(news));
	do {
		transfer(cpu, REQUEST_READ, &command, sizeof(command));
		named = &vcpus[command.cpu % config->cpu_count];
		if (command.kind == COMMAND_REGISTERS) {
			send_registers(named);
		} else if (command.kind == COMMAND_MEMORY) {
			send_memory(named, command.first, command.second);
		} else if (command.kind == COMMAND_SET_REGISTER) {
			set_register(named, command.first, command.second);
		} else if (command.kind == COMMAND_SET_MEMORY) {
			set_memory(named, command.first, command.second);
		} else if (command.kind == COMMAND_BREAKPOINTS) {
			breakpoint_count = least(command.first, MAX_BREAKPOINTS);
			transfer(cpu, REQUEST_READ, breakpoints,
				 breakpoint_count * sizeof(*breakpoints));
		}
	} while (command.kind != COMMAND_RESUME);
	stepped = command.first ? named : NULL;
	mark_place(cpu);
	if (stepped)
		mark_place(stepped);
}

static bool is_at_breakpoint(const struct vcpu *cpu)
{
	for (unsigned i = 0; i < breakpoint_count; i++)
		if (breakpoints[i] == linear_rip(cpu, cpu->vmcb->rip))
			return !cpu->nested.active;
	return false;
}

/* A CPU with a hand-over is in the middle of an instruction, or of the entry to a handler. */
void debugger_tend(struct vcpu *cpu)
{
	if (stepped && !stepped->hand_over && has_moved(stepped))
		debugger_stop(stepped, STOP_STEPPED);
	if (!cpu->hand_over && has_moved(cpu) && is_at_breakpoint(cpu))
		debugger_stop(cpu, STOP_BREAKPOINT);
}

static bool fits_register(uint64_t address)
{
	return address >= PROBE_CODE_SIZE &&
	       !within(address, EMULATOR_ADDRESS, CONFIG_ADDRESS - EMULATOR_ADDRESS);
}

/* QEMU overlooks a breakpoint unless the code segment starts at 0. */
static bool can_borrow(const struct vcpu *cpu, const uint64_t *addresses, uint64_t count)
{
	for (unsigned i = 0; i < count; i++)
		if (!fits_register(addresses[i]))
			return false;
	return count <= DEBUG_ADDRESSES && !linear_rip(cpu, 0);
}

static void borrow(struct vcpu *cpu, const uint64_t *addresses, uint64_t count)
{
	struct vmcb *vmcb = cpu->vmcb;
	uint64_t all[DEBUG_ADDRESSES] = {0};

	for (unsigned i = 0; i < count; i++)
		all[i] = addresses[i];
	breakpoints_lend(cpu, all);
	loan.is_on = true;
	loan.dr6 = vmcb->dr6;
	loan.dr7 = vmcb->dr7;
	vmcb->dr6 = DR6_AT_RESET;
	vmcb->dr7 = DR7_AT_RESET | (DR7_EACH_LOCAL & low_bits(2 * count));
	vmcb->intercept_dr = UINT32_MAX;
	vmcb->intercept_exceptions |= BIT(VECTOR_DB);
}

/* Where the debug registers cannot hold the breakpoints, the guest is stepped. */
void debugger_before_run(struct vcpu *cpu, uint64_t *budget)
{
	bool watches = (breakpoint_count || stepped == cpu) && !cpu->nested.active;
	bool needs_own = uses_debug_register[cpu->index] || (cpu->vmcb->dr7 & DR7_ENABLES);
	uint64_t handler;

	uses_debug_register[cpu->index] = false;
	/* QEMU would run the handler's first instruction along with the entry. */
	if (watches && cpu->hand_over == HAND_OVER_INTERRUPTION &&
	    gate_handler(cpu, cpu->handed_over.vector, &handler) && can_borrow(cpu, &handler, 1)) {
		borrow(cpu, &handler, 1);
	} else if (watches && stepped != cpu && !needs_own && !is_at_breakpoint(cpu) &&
		   can_borrow(cpu, breakpoints, breakpoint_count)) {
		borrow(cpu, breakpoints, breakpoint_count);
	} else {
		breakpoints_lend(cpu, NULL);
		if (watches || stepped == cpu)
			lower(budget, most(rounds_ahead(cpu), 1));
	}
}

/*
 * An exit that the debugger caused is disguised as the timer's (EXIT_NMI), which needs no handling.
 */
void debugger_after_run(struct vcpu *cpu)
{
	struct vmcb *vmcb = cpu->vmcb;

	if (!loan.is_on)
		return;

	bool hit = vmcb->exit_code == EXIT_EXCEPTION + VECTOR_DB && (vmcb->dr6 & DR6_BREAKPOINTS) &&
		   !(vmcb->dr6 & DR6_SINGLE_STEP);

	uses_debug_register[cpu->index] =
		within(vmcb->exit_code, EXIT_READ_DR, EXIT_EXCEPTION - EXIT_READ_DR);
	/* Without a debugger, no interrupt could come before a handler's first instruction. */
	if (hit && cpu->hand_over == HAND_OVER_INTERRUPTION)
		vmcb->interrupt_shadow = true;
	if (hit || uses_debug_register[cpu->index])
		vmcb->exit_code = EXIT_NMI;
	vmcb->dr6 = loan.dr6 | (vmcb->dr6 & DR6_SINGLE_STEP);
	vmcb->dr7 = loan.dr7;
	loan.is_on = false;
}

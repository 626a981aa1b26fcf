#include "tools/emulator/machine/exits.h"

#include "tools/emulator/machine/debugger.h"
#include "tools/emulator/machine/devices/mmio.h"
#include "tools/emulator/machine/flaws.h"
#include "tools/emulator/machine/interrupts.h"
#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/nested/nested.h"
#include "tools/emulator/machine/outcome.h"
#include "tools/emulator/machine/sleep.h"
#include "tools/emulator/machine/system_calls.h"

#define OPCODE_RDPMC (MAP_0F + 0x33)

/* Emulates instructions that QEMU does not know, or faults on before it checks their intercepts. */
static bool emulate_refused(struct vcpu *cpu, unsigned vector)
{
	struct instruction instruction;

	if (!guest_decode(cpu, cpu->vmcb->rip, &instruction))
		return false;
	if (emulate_system_call(cpu, &instruction))
		return true;
	if (vector == VECTOR_UD)
		return nested_emulate_instruction(cpu, &instruction) ||
		       emulate_compare_exchange(cpu, &instruction);
	if (cpu->nested.active)
		return false;
	/* An injected fault may let ring 3 use RDPMC without CR4.PCE. */
	if (instruction.opcode == OPCODE_RDPMC)
		emulate_rdpmc(cpu, true);
	else if (is_mwait(&instruction) && (uint32_t)cpu->gprs[RCX] == MWAIT_WAKES_WITH_IF_CLEAR)
		emulate_mwait(cpu);
	else
		return false;
	return true;
}

static void reflect_exception(struct vcpu *cpu, unsigned vector)
{
	const struct vmcb *vmcb = cpu->vmcb;
	const struct interruption page_fault = {
		.kind = INTERRUPTION_EXCEPTION, .vector = VECTOR_PF, .has_error_code = true};

	/* A second exception came while QEMU itself was delivering a page fault. */
	if (vmcb->interrupted == interruption_information(&page_fault))
		deliver_exception(cpu, VECTOR_DF, 0);
	else if (vector == VECTOR_PF)
		deliver_page_fault(cpu, vmcb->exit_info_2, vmcb->exit_info_1);
	else if ((vector != VECTOR_UD && vector != VECTOR_GP) || !emulate_refused(cpu, vector))
		deliver_exception(cpu, vector, vmcb->exit_info_1);
}

void handle_exit(struct vcpu *cpu)
{
	const struct vmcb *vmcb = cpu->vmcb;

	if (nested_handles_exit(cpu))
		return;
	switch (vmcb->exit_code) {
	case EXIT_NMI:
	case EXIT_VINTR:
		break;
	case EXIT_WRITE_CR8:
		/*
		 * The write may let an interrupt in, so run just that instruction and look again.
		 */
		cpu->shadow = true;
		break;
	case EXIT_MSR:
		emulate_msr(cpu, vmcb->exit_info_1);
		break;
	case EXIT_RDPMC:
		emulate_rdpmc(cpu, false);
		break;
	case EXIT_NESTED_FAULT:
		emulate_mmio(cpu, vmcb->exit_info_2);
		break;
	case EXIT_IRET:
		emulate_iret(cpu);
		break;
	case EXIT_SWINT:
		emulate_software_interrupt(cpu);
		break;
	case EXIT_CPUID:
		emulate_cpuid(cpu);
		break;
	case EXIT_IO:
		emulate_port(cpu);
		break;
	case EXIT_PAUSE:
		emulate_pause(cpu);
		break;
	case EXIT_RDTSC:
		/* RDTSC is intercepted only to learn that a wait loop reads the clock. */
		spin_note_clock_read(&cpu->spin);
		break;
	case EXIT_HLT:
		vcpu_complete(cpu, 1, COST_SIMPLE);
		sleep_begin(cpu, SLEEP_HLT, false);
		break;
	case EXIT_MONITOR:
		emulate_monitor(cpu);
		break;
	case EXIT_MWAIT:
		emulate_mwait(cpu);
		break;
	case EXIT_EXCEPTION ... EXIT_INTR - 1:
		reflect_exception(cpu, vmcb->exit_code - EXIT_EXCEPTION);
		break;
	case EXIT_INVLPGA:
	case EXIT_VMRUN ... EXIT_SKINIT:
		deliver_exception(cpu, VECTOR_UD, 0);
		break;
	case EXIT_SHUTDOWN:
		if (is_debugged)
			debugger_stop(cpu, STOP_CRASHED);
		end_fatally("triple fault on CPU %u at %#lx", cpu->index, vmcb->rip);
	default:
		end_fatally("CPU %u is in a state that cannot run, at %#lx (SVM exit %#lx)",
			    cpu->index, vmcb->rip, vmcb->exit_code);
	}
}

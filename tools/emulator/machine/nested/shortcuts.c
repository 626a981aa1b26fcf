#include "tools/emulator/machine/nested/shortcuts.h"

#include "tools/emulator/machine/memory.h"

#define QUICK_POLLS  16
#define SLOW_POLL_US 200

/* Where a PC's firmware puts PCI devices: below the APICs, the HPET and the ROM. */
#define PCI_MEMORY     0xc0000000
#define PCI_MEMORY_END 0xfec00000

#define TPM_ACCESS_REGISTER 0xfed40000
#define MOV_LOAD_BYTE	    0x8a
#define MOVZX_BYTE	    (MAP_0F + 0xb6)

/*
 * GRUB reads a port for 55 ms to measure its clock, and OVMF for each short delay. In such a loop
 * the port gets slow, and it stays so for that loop's next turn.
 */
static bool polls_port(struct vcpu *cpu)
{
	const struct vmcb *vmcb = cpu->vmcb;
	struct nested *nested = &cpu->nested;
	bool reads_port = vmcb->exit_code == EXIT_IO && (vmcb->exit_info_1 & IO_IN);

	nested->polls = reads_port && vmcb->rip == nested->polled_rip ? nested->polls + 1 : 0;
	nested->polled_rip = vmcb->rip;
	if (nested->polls > QUICK_POLLS)
		nested->slow_rip = vmcb->rip;
	return reads_port && vmcb->rip == nested->slow_rip;
}

/* SeaBIOS, which runs without paging, watches each empty SATA port for 10 ms. */
static bool bios_reads_device(const struct vmcb *vmcb)
{
	return vmcb->exit_code == EXIT_NESTED_FAULT && !(vmcb->cr0 & CR0_PG) &&
	       !(vmcb->exit_info_1 & (PAGE_FAULT_WRITE | PAGE_FAULT_FETCH)) &&
	       within(vmcb->exit_info_2, PCI_MEMORY, PCI_MEMORY_END - PCI_MEMORY);
}

/* The delay is one that a device could have on any busy host. */
void slow_down_polling(struct vcpu *cpu)
{
	if (polls_port(cpu) || bios_reads_device(cpu->vmcb))
		vcpu_retire(cpu, in_user(cpu),
			    &(struct work){
				    {[EVENT_TICKS] = microseconds(&cpu->pmu.spec, SLOW_POLL_US)}});
}

/*
 * On a PC with no TPM this register reads all ones. QEMU gives 0, which OVMF takes for a TPM that
 * is not ready yet, and polls for 750 ms: that is 450,000 exits.
 */
bool deny_tpm(struct vcpu *cpu)
{
	const struct vmcb *vmcb = cpu->vmcb;
	struct instruction load;

	if (vmcb->exit_code != EXIT_NESTED_FAULT || vmcb->exit_info_2 != TPM_ACCESS_REGISTER ||
	    !guest_decode(cpu, vmcb->rip, &load))
		return false;
	/* Without REX, the byte registers from 4 on are AH to BH. */
	if (load.opcode == MOV_LOAD_BYTE && (load.rex || load.reg < RSP))
		cpu->gprs[load.reg] |= UINT8_MAX;
	else if (load.opcode == MOVZX_BYTE && load.operand_size >= 4)
		cpu->gprs[load.reg] = UINT8_MAX;
	else
		return false;
	vcpu_complete(cpu, load.length, COST_SIMPLE);
	return true;
}

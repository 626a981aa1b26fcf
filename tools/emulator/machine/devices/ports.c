/*
 * I/O ports. Where there is no device, reads give all ones. Except on the PC (pc.h), the UARTs are
 * QEMU's own and cost no exit.
 */
#include "tools/emulator/machine/devices/ports.h"

#include "tools/emulator/chips/pit.h"
#include "tools/emulator/chips/rtc.h"
#include "tools/emulator/chips/uart.h"
#include "tools/emulator/machine/devices/pc.h"
#include "tools/emulator/machine/devices/pci.h"
#include "tools/emulator/machine/devices/polling.h"
#include "tools/emulator/machine/devices/screen.h"
#include "tools/emulator/machine/exits.h"
#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/interrupts.h"
#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/outcome.h"
#include "tools/emulator/machine/sleep.h"
#include "tools/emulator/machine/world.h"

#define PORT_PIT_CHANNEL_2 0x42
#define PORT_COM2	   0x2f8
#define PORT_FW_CFG_SELECT 0x510
#define PORT_FW_CFG_DATA   0x511
#define PORT_RESET_CONTROL 0xcf9

#define KEYBOARD_RESET	 0xfe
#define RESET_CPU	 BIT(2)
#define PM1_SCI_ENABLE	 BIT(0)
#define PM1_SLEEP_ENABLE BIT(13)
#define PM_TIMER_HZ	 3579545
#define PM_TIMER_BITS	 24
#define FW_CFG_NB_CPUS	 0x05

/* kvm-unit-tests asks fw_cfg for the number of CPUs, and QEMU itself would answer 1. */
static struct {
	bool counts_cpus;
	uint64_t unread;
} fw_cfg;

void ports_start(void)
{
	for (unsigned i = 0; i < UART_PORTS && !config->is_pc; i++) {
		world_pass_port(PORT_COM1 + i, config->com1_is_nested);
		if (config->runs_linux)
			world_pass_port(PORT_COM2 + i, false);
	}
}

static uint32_t read_pm_timer(struct vcpu *cpu)
{
	spin_note_clock_read(&cpu->spin);
	/* The delay comes first, so that the value goes with a reading of the TSC right after. */
	if (is_pc) {
		polling_read_timer(cpu, PORT_PM_TIMER, ALWAYS_CHANGING);
		vcpu_retire(cpu, in_user(cpu),
			    &(struct work){{[EVENT_TICKS] = polling_delay(cpu)}});
	}
	return rescaled(clock_of(cpu), cpu->type->spec.tsc_hz, PM_TIMER_HZ) &
	       low_bits(PM_TIMER_BITS);
}

static uint8_t read_fw_cfg(void)
{
	uint8_t byte = fw_cfg.unread;

	fw_cfg.unread >>= 8;
	return fw_cfg.counts_cpus ? byte : host_in8(PORT_FW_CFG_DATA);
}

static bool is_sleep_port(const struct vcpu *cpu, uint16_t port)
{
	return within(port, CSTATE_PORT, CSTATE_PORTS) && has(&cpu->type->spec, HAS_CC6);
}

/* The PC's devices are a byte wide, so the bus splits a wider access. */
static uint32_t port_read(struct vcpu *cpu, uint16_t port, unsigned size)
{
	uint32_t value = UINT32_MAX;
	unsigned done = 0;

	while (is_pc && done < size && pc_read(cpu, port + done, (uint8_t *)&value + done))
		done++;
	if (done)
		return value;
	switch (port) {
	case PORT_PM_TIMER:
		return read_pm_timer(cpu);
	case PORT_PM1_CONTROL:
		return PM1_SCI_ENABLE;
	case PORT_PCI_ADDRESS:
	case PORT_PCI_DATA ... PORT_PCI_DATA + 3:
		return pci_read(cpu, port);
	case PORT_CRTC_INDEX ... PORT_CRTC_DATA:
		return screen_read(port);
	case PORT_FW_CFG_DATA:
		return read_fw_cfg();
	/* All ones would mean a PIT worth a long probe, an NMI from the board and a busy RTC. */
	case PORT_PIT_CHANNEL_2:
	case PORT_NMI_STATUS:
	case PORT_RTC_DATA:
		return 0;
	default:
		if (is_pc && !is_sleep_port(cpu, port))
			polling_read_in_vain(cpu, port, false);
		return UINT32_MAX;
	}
}

static void port_write(struct vcpu *cpu, uint16_t port, uint32_t value, unsigned size)
{
	if (port == PORT_DEBUG_EXIT)
		end_by_guest(value);
	if (port == PORT_PM1_CONTROL && (value & PM1_SLEEP_ENABLE))
		end_by_guest(0);
	if ((port == PORT_RESET_CONTROL && (value & RESET_CPU)) ||
	    (port == PORT_KEYBOARD_COMMAND && value == KEYBOARD_RESET))
		end_fatally("CPU %u reset the machine at %#lx", cpu->index, cpu->vmcb->rip);
	for (unsigned i = 0; is_pc && i < size; i++)
		pc_write(cpu, port + i, value >> 8 * i);
	if (port == PORT_PCI_ADDRESS || port == PORT_PCI_DATA)
		pci_write(cpu, port, value);
	if (port == PORT_CRTC_INDEX || port == PORT_CRTC_DATA)
		screen_write(port, value, size > 1);
	if (port == PORT_FW_CFG_SELECT) {
		fw_cfg.counts_cpus = value == FW_CFG_NB_CPUS;
		fw_cfg.unread = config->cpu_count;
		host_out16(port, value);
	}
}

/* On the PC, COM1 takes no time and does not count as trapped, just as when it is QEMU's own. */
static bool is_pcs_uart(uint16_t port)
{
	return is_pc && within(port, PORT_COM1, UART_PORTS);
}

static uint64_t cost_of(struct vcpu *cpu, uint16_t port)
{
	return (is_pcs_uart(port) ? COST_PLAIN : COST_PORT) + (is_pc ? polling_delay(cpu) : 0);
}

static void advance(uint64_t *reg, int64_t step, unsigned size)
{
	uint64_t mask = low_bits(UINT64_C(8) * size);

	*reg = (size == CODE_16_BIT ? *reg & ~mask : 0) | ((*reg + step) & mask);
}

/* Makes the access of one round of INS or OUTS. Returns false if it raised a page fault instead. */
static bool move_string(struct vcpu *cpu, uint16_t port, unsigned size, bool reads,
			uint64_t address)
{
	uint64_t rights = (reads ? PTE_WRITABLE : 0) | (in_user(cpu) ? PTE_USER : 0), value = 0;

	for (uint64_t at = address; at < address + size; at++) {
		if (!guest_linear(cpu, at, 1, rights)) {
			deliver_page_fault(cpu, at, rights | !!guest_linear(cpu, at, 1, 0));
			return false;
		}
	}
	if (reads)
		return guest_write(cpu, address, size, port_read(cpu, port, size));
	guest_read(cpu, address, size, &value);
	port_write(cpu, port, value, size);
	return true;
}

RARE static void emulate_string(struct vcpu *cpu, uint16_t port, unsigned size, bool reads)
{
	struct instruction string;

	if (!is_pc || !guest_decode(cpu, cpu->vmcb->rip, &string))
		end_fatally("CPU %u at %#lx used INS or OUTS on port %#x, which is not emulated",
			    cpu->index, cpu->vmcb->rip, port);

	uint64_t mask = low_bits(UINT64_C(8) * string.address_size);
	uint64_t *pointer = &cpu->gprs[reads ? RDI : RSI];
	uint64_t base = in_long_mode(cpu) ? 0 : reads ? cpu->vmcb->es.base : cpu->vmcb->ds.base;
	uint64_t rounds = string.repeat ? cpu->gprs[RCX] & mask : 1;
	uint64_t address = base + (*pointer & mask);
	enum detail access = reads ? DETAIL_PURE_STORES : DETAIL_PURE_LOADS;
	struct work round = {0};

	if (!rounds) {
		vcpu_complete(cpu, string.length, COST_PLAIN);
		return;
	}
	if (!move_string(cpu, port, size, reads, in_long_mode(cpu) ? address : (uint32_t)address))
		return;
	advance(pointer, cpu->vmcb->rflags & RFLAGS_DF ? -(int64_t)size : size,
		string.address_size);
	if (string.repeat)
		advance(&cpu->gprs[RCX], -1, string.address_size);
	if (rounds == 1) {
		vcpu_complete_access(cpu, &string, cost_of(cpu, port), access);
		return;
	}
	round.of[EVENT_TICKS] = cost_of(cpu, port);
	round.of[access] = 1;
	vcpu_retire(cpu, in_user(cpu), &round);
}

void emulate_port(struct vcpu *cpu)
{
	uint64_t info = cpu->vmcb->exit_info_1, *rax = &cpu->gprs[RAX];
	unsigned size = field(info, IO_SIZE), length = cpu->vmcb->exit_info_2 - cpu->vmcb->rip;
	uint64_t mask = low_bits(UINT64_C(8) * size);
	uint16_t port = field(info, IO_PORT);

	if (info & IO_STRING) {
		emulate_string(cpu, port, size, info & IO_IN);
		return;
	}
	if (info & IO_IN)
		*rax = (mask == UINT32_MAX ? 0 : *rax & ~mask) |
		       (port_read(cpu, port, size) & mask);
	else
		port_write(cpu, port, *rax & mask, size);

	bool sleeps = (info & IO_IN) && is_sleep_port(cpu, port);

	if (is_pcs_uart(port))
		vcpu_complete(cpu, length, cost_of(cpu, port));
	else
		vcpu_complete_trapped(cpu, length, sleeps ? COST_SIMPLE : cost_of(cpu, port),
				      TRAPPED_IO);
	if (sleeps)
		sleep_begin(cpu, SLEEP_PORT, true);
}

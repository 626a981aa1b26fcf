#include "tools/emulator/machine/devices/pci.h"

#define ADDRESS_ENABLE	      BIT(31)
#define ADDRESS_REGISTER_HIGH BITS(27, 24)
#define ADDRESS_FUNCTION      BITS(23, 8) /* with its bus and device */
#define ADDRESS_REGISTER      BITS(7, 2)
#define NB_CFG_EXTENDED_CF8   BIT(46)

#define NORTHBRIDGE	   (0x18 << 3)
#define NORTHBRIDGE_PARTS  5
#define NORTHBRIDGE_MISC   3
#define NORTHBRIDGE_ID	   0x12001022 /* of its first function */
#define DEVICE_ID	   BITS(31, 16)
#define HOST_BRIDGE_CLASS  0x06000000
#define INTEL_BRIDGE_ID	   0x29c08086 /* No driver takes the Q35's for a memory controller's PMU. */
#define INTEL_MCHBAR	   0xfed10000 /* Its enable bit is clear. */
#define PC_BRIDGE_ID	   0x12378086 /* Kernels know the 440FX from QEMU and Bochs. */
#define HAS_MORE_FUNCTIONS BIT(23)

enum config_register {
	REGISTER_ID = 0x000,
	REGISTER_CLASS = 0x008,
	REGISTER_HEADER = 0x00c,
	REGISTER_MCHBAR = 0x048,
	REGISTER_IBS = 0x1cc,
};

static uint32_t address;

/* Returns which function of the northbridge is addressed, or NEVER if none is. */
static uint64_t addressed_function(const struct vcpu *cpu)
{
	uint64_t function = field(address, ADDRESS_FUNCTION) - NORTHBRIDGE;

	return cpu->type->spec.family == FAMILY_K10 && (address & ADDRESS_ENABLE) &&
			       function < NORTHBRIDGE_PARTS
		       ? function
		       : NEVER;
}

static uint32_t addressed_register(const struct vcpu *cpu)
{
	bool extended = plain_msr_value(cpu, MSR_NB_CFG) & NB_CFG_EXTENDED_CF8;

	return (address & ADDRESS_REGISTER) |
	       (extended ? field(address, ADDRESS_REGISTER_HIGH) << 8 : 0);
}

static bool addresses_ibs_control(const struct vcpu *cpu)
{
	return addressed_function(cpu) == NORTHBRIDGE_MISC &&
	       addressed_register(cpu) == REGISTER_IBS;
}

/* LIKWID counts nothing on Intel's client CPUs unless it finds MCHBAR in device 0. */
static uint32_t read_host_bridge(const struct vcpu *cpu)
{
	switch (addressed_register(cpu)) {
	case REGISTER_ID:
		return config->is_pc ? PC_BRIDGE_ID : INTEL_BRIDGE_ID;
	case REGISTER_CLASS:
		return HOST_BRIDGE_CLASS;
	case REGISTER_MCHBAR:
		return config->is_pc ? 0 : INTEL_MCHBAR;
	default:
		return 0;
	}
}

static uint32_t read_register(const struct vcpu *cpu)
{
	uint64_t function = addressed_function(cpu);
	bool has_bridge = config->is_pc || (config->runs_linux && has(&cpu->type->spec, HAS_INTEL));

	if (has_bridge && (address & ADDRESS_ENABLE) && !field(address, ADDRESS_FUNCTION))
		return read_host_bridge(cpu);
	if (function == NEVER)
		return UINT32_MAX;
	switch (addressed_register(cpu)) {
	case REGISTER_ID:
		return NORTHBRIDGE_ID + with_field(0, DEVICE_ID, function);
	case REGISTER_CLASS:
		return HOST_BRIDGE_CLASS;
	case REGISTER_HEADER:
		return HAS_MORE_FUNCTIONS;
	default:
		return addresses_ibs_control(cpu) ? board.ibsctl : 0;
	}
}

uint32_t pci_read(const struct vcpu *cpu, uint16_t port)
{
	return port == PORT_PCI_ADDRESS ? address
					: read_register(cpu) >> 8 * (port - PORT_PCI_DATA);
}

void pci_write(const struct vcpu *cpu, uint16_t port, uint32_t value)
{
	if (port == PORT_PCI_ADDRESS)
		address = value;
	else if (addresses_ibs_control(cpu))
		board.ibsctl = value & (IBSCTL_VALID | IBSCTL_OFFSET);
}

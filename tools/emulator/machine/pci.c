#include "tools/emulator/machine/pci.h"

#define ADDRESS_ENABLE	      BIT(31)
#define ADDRESS_REGISTER_HIGH BITS(27, 24)
#define ADDRESS_FUNCTION      BITS(23, 8) /* with its bus and device */
#define ADDRESS_REGISTER      BITS(7, 2)
#define NB_CFG_EXTENDED_CF8   BIT(46)

#define NORTHBRIDGE_MISC    (0x18 << 3 | 3)
#define NORTHBRIDGE_MISC_ID 0x12031022
#define REGISTER_ID	    0x000
#define REGISTER_IBS	    0x1cc
#define NO_DEVICE	    UINT32_MAX

static uint32_t address;

static uint32_t addressed_register(const struct vcpu *cpu)
{
	bool extended = cpu->plain_msrs[PLAIN_NB_CFG] & NB_CFG_EXTENDED_CF8;

	if (cpu->type->spec.family != FAMILY_K10 || !(address & ADDRESS_ENABLE) ||
	    field(address, ADDRESS_FUNCTION) != NORTHBRIDGE_MISC)
		return NO_DEVICE;
	return (address & ADDRESS_REGISTER) |
	       (extended ? field(address, ADDRESS_REGISTER_HIGH) << 8 : 0);
}

uint32_t pci_read(const struct vcpu *cpu, uint16_t port)
{
	if (port == PORT_PCI_ADDRESS)
		return address;
	switch (addressed_register(cpu)) {
	case NO_DEVICE:
		return UINT32_MAX;
	case REGISTER_ID:
		return NORTHBRIDGE_MISC_ID;
	case REGISTER_IBS:
		return board.ibsctl;
	default:
		return 0;
	}
}

void pci_write(const struct vcpu *cpu, uint16_t port, uint32_t value)
{
	if (port == PORT_PCI_ADDRESS)
		address = value;
	else if (addressed_register(cpu) == REGISTER_IBS)
		board.ibsctl = value & (IBSCTL_VALID | IBSCTL_OFFSET);
}

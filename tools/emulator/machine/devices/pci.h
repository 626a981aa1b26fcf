/*
 * PCI configuration space. It holds a host bridge, and the northbridge that family 10h needs for
 * IBS.
 */
#pragma once

#include "tools/emulator/machine/vcpu.h"

#define PORT_PCI_ADDRESS 0xcf8
#define PORT_PCI_DATA	 0xcfc

uint32_t pci_read(const struct vcpu *cpu, uint16_t port);
void pci_write(const struct vcpu *cpu, uint16_t port, uint32_t value);

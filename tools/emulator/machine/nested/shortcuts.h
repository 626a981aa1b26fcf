/* Firmware's waits for devices, cut short: each poll would go through the hypervisor and its QEMU.
 */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Call this at an exit to the hypervisor. */
void slow_down_polling(struct vcpu *cpu);

/* Call this at any exit of a nested guest. Returns true if it has answered a probe for a TPM. */
bool deny_tpm(struct vcpu *cpu);

/* Ways to end, with no help from firmware. Each returns only if it failed. */
#pragma once

void power_off(void);
void power_reboot(void);

/* Asks QEMU's isa-debug-exit, then Bochs. On hardware those ports may belong to real devices. */
void power_exit_emulator(void);

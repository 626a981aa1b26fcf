/*
 * A booted Linux, saved so that the next emulation need not boot. While the emulator itself runs,
 * its variables and the guest's RAM are the whole machine. The emulation that saves and one that
 * restores go on in the same way. tools/pmuprobe/emulation/linux/saved.py keeps the file.
 */
#pragma once

#include "lib/types.h"

/*
 * Only the first call saves. That one starts the scheduler anew instead of returning, so the guest
 * comes to the same instruction again.
 */
void save_machine(void);
/* Returns false if the host has given no saved machine. */
bool restore_machine(void);

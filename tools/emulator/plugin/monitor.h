/* Ends a run of the guest from inside it, for which QEMU's plugin interface has no call. */
#pragma once

#include "lib/types.h"

/* `path` names the pair of FIFOs of QEMU's `-qmp pipe:`. Returns false if they do not open. */
bool monitor_open(const char *path);
/* The guest exits, as at the end of its budget, once QEMU's current block has run. */
void monitor_stop_guest(void);

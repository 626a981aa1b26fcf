/* Xen's paravirtual console, which is all that a PVH guest has: `xl create -c` shows it. */
#pragma once

#include "lib/types.h"

/* Returns false unless this is a guest of Xen that has such a console. */
bool xen_console_open(void);

/* These do nothing unless the console is open. One that stalls is given up. */
void xen_console_put(char character);
/* Waits until dom0 has taken all that was put. */
void xen_console_drain(void);

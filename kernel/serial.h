/* The log's serial ports or, in a guest of Xen that has none, Xen's console. */
#pragma once

#include "lib/types.h"

/* Opens what serial= asks for. Returns NULL, or why it could not and opened the usual ones. */
const char *serial_open(unsigned choice);
bool serial_is_open(void);
void serial_write_line(const char *line);
void serial_drain(void);

/* The log's serial ports or, in a guest of Xen that has none, Xen's console. */
#pragma once

#include "lib/types.h"

/*
 * Opens the port that serial= asks for, and returns NULL. If that port is missing, it opens the
 * usual ports and returns an error message.
 */
const char *serial_open(unsigned choice);
bool serial_is_open(void);
void serial_write_line(const char *line);
void serial_drain(void);

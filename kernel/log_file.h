/* The log's file on the boot volume, where firmware can write one. */
#pragma once

#include "kernel/boot_info.h"

struct log_file_state {
	char name[16];	     /* empty if no file was created */
	const char *problem; /* Why the file is missing or cut short, or NULL. */
};

void log_file_open(const struct firmware_services *services);
/* The line is only buffered, until log_file_flush(). */
void log_file_write_line(const char *line);
void log_file_flush(void);
const struct log_file_state *log_file_state(void);

/* The screen as one of the log's outputs. Without a screen, all of this does nothing. */
#pragma once

#include "kernel/boot_info.h"

void screen_open(const struct display *display);
/* Only takes note of it. */
void screen_write_line(const char *line);
/* Draws, with a line about what the kernel is doing if `status` is not NULL. */
void screen_flush(const char *status);

/* Putting a grid on VGA text or a framebuffer. Video memory is slow, and is never read. */
#pragma once

#include "kernel/boot_info.h"
#include "kernel/screen/grid.h"

/* Clears the screen and sizes the grid. False if there is no screen that can be drawn on. */
bool display_open(const struct display *display, struct grid *grid);

/* Draws the cells that have changed. */
void display_show(const struct grid *grid);

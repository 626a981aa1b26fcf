#pragma once

#include "lib/types.h"

/* A character's cell, with its spacing. */
#define FONT_WIDTH  6
#define FONT_HEIGHT 11

/* For printable ASCII only. */
bool font_pixel(char character, unsigned x, unsigned y);

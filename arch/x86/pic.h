/* The two 8259s, which only need to be kept quiet. */
#pragma once

#include "lib/types.h"

/* Masks every line, and returns the masks as they were. */
uint16_t pic_mask_all(void);
void pic_set_masks(uint16_t masks);

/* Moves the vectors off the exceptions, where a BIOS leaves them, and masks every line. */
void pic_remap(void);

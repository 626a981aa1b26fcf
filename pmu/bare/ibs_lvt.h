/* The extended LVT entry through which both IBS units interrupt. */
#pragma once

#include "lib/types.h"

struct ibs_lvt {
	uint64_t ibs_ctl;
	unsigned offset;
	const char *problem; /* Why we cannot use the entry, or NULL. */
};

/* Family 10h leaves the choice of entry to the OS. One CPU calls this before any ibs_lvt_find(). */
void ibs_lvt_assign(void);

struct ibs_lvt ibs_lvt_find(void);

/* Lays out progress or the verdict so that one photo of it will do for a bug report. */
#pragma once

#include "kernel/screen/digest.h"
#include "kernel/screen/grid.h"

/* What the log's own lines do not say. */
struct summary_notes {
	const char *title;
	const char *status; /* may be NULL */
	const char *log_place;
	bool log_is_lost;
};

/* Leaves out detail, the least useful first, until it fits the grid. */
void summary_draw(struct grid *grid, const struct digest *digest,
		  const struct summary_notes *notes);

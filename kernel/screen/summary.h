/* Lays out progress or the verdict so that one photo of it will do for a bug report. */
#pragma once

#include "harness/outcome.h"
#include "kernel/screen/grid.h"

/* What the summary shows beyond the outcome. An empty text gets no row. */
struct summary_notes {
	const char *title;
	const char *status; /* may be NULL */
	const char *board, *boot;
	const struct options *options;
	const char *log_place;
	bool log_is_lost;
};

/* Leaves out detail, the least useful first, until the summary fits the grid. */
void summary_draw(struct grid *grid, const struct outcome *outcome,
		  const struct summary_notes *notes);

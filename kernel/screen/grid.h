/* A screenful of characters, filled from the top with wrapped paragraphs. */
#pragma once

#include "lib/types.h"

#define GRID_MIN_COLUMNS 40
#define GRID_MIN_ROWS	 15
#define GRID_MAX_COLUMNS 160
#define GRID_MAX_ROWS	 64

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_GOOD,
	STYLE_BAD,
	STYLE_NOTICE,
	/* These fill their rows with a background. */
	STYLE_BANNER,
	STYLE_BANNER_GOOD,
	STYLE_BANNER_BAD,
	STYLE_BANNER_NOTICE,
	STYLES
};

struct cell {
	char character; /* printable ASCII */
	uint8_t style;
};

struct grid {
	unsigned columns, rows;
	unsigned used; /* more than `rows` if text has been lost */
	struct cell cells[GRID_MAX_ROWS][GRID_MAX_COLUMNS];
};

/* Blanks every row from `first` on, and goes on from there. */
void grid_clear_from(struct grid *grid, unsigned first);

/* Adds a paragraph. With a label, even an empty one, it is indented past the labels' column. */
void grid_add(struct grid *grid, const char *label, enum style style, const char *text);

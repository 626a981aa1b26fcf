#include "kernel/screen/grid.h"

#include "lib/string.h"

#define MARGIN	    1
#define LABEL_WIDTH 9

static void fill_row(struct grid *grid, unsigned row, enum style style)
{
	for (unsigned column = 0; column < grid->columns; column++)
		grid->cells[row][column] = (struct cell){' ', (uint8_t)style};
}

void grid_clear_from(struct grid *grid, unsigned first)
{
	grid->used = first;
	for (unsigned row = first; row < grid->rows; row++)
		fill_row(grid, row, STYLE_PLAIN);
}

static void put_text(struct cell *cells, enum style style, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		cells[i] = (struct cell){is_printable(text[i]) ? text[i] : '?', (uint8_t)style};
}

/* How much of the text goes in one row: up to a space if there is one. */
static size_t row_length(const char *text, size_t room)
{
	size_t length = strnlen(text, room + 1);

	if (length <= room)
		return length;
	for (length = room; length && text[length] != ' ';)
		length--;
	return length ? length : room;
}

void grid_add(struct grid *grid, const char *label, enum style style, const char *text)
{
	unsigned indent = MARGIN + (label ? LABEL_WIDTH : 0);

	if (label && grid->used < grid->rows)
		put_text(grid->cells[grid->used] + MARGIN, STYLE_STRONG, label,
			 strnlen(label, LABEL_WIDTH));
	do {
		size_t length = row_length(text, grid->columns - indent);

		if (grid->used < grid->rows) {
			if (style >= STYLE_BANNER)
				fill_row(grid, grid->used, style);
			put_text(grid->cells[grid->used] + indent, style, text, length);
		}
		grid->used++;
		for (text += length; *text == ' ';)
			text++;
	} while (*text);
}

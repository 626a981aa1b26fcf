#include "kernel/screen/display.h"

#include "arch/x86/io.h"
#include "arch/x86/memory.h"
#include "kernel/screen/font.h"

#define VGA_CRTC	 0x3d4
#define VGA_CURSOR_START 0x0a
#define VGA_CURSOR_OFF	 0x20

/*
 * The font is magnified as far as still leaves this many columns and rows, so that a photo is
 * legible.
 */
#define WANTED_COLUMNS 80
#define WANTED_ROWS    30

static const struct {
	uint8_t vga_attribute;
	uint32_t ink, paper;
} palette[STYLES] = {
	[STYLE_PLAIN] = {0x07, 0xc8c8c8, 0x000000},
	[STYLE_STRONG] = {0x0f, 0xffffff, 0x000000},
	[STYLE_GOOD] = {0x0a, 0x70f070, 0x000000},
	[STYLE_BAD] = {0x0c, 0xff8878, 0x000000},
	[STYLE_NOTICE] = {0x0e, 0xffe060, 0x000000},
	[STYLE_BANNER] = {0x1f, 0xffffff, 0x183890},
	[STYLE_BANNER_GOOD] = {0x2f, 0xffffff, 0x087820},
	[STYLE_BANNER_BAD] = {0x4f, 0xffffff, 0xb01010},
	[STYLE_BANNER_NOTICE] = {0x70, 0x000000, 0xffe060},
};

static struct display screen;
static volatile uint8_t *video;
static unsigned pixel_bytes, scale;
static struct cell shown[GRID_MAX_ROWS][GRID_MAX_COLUMNS];

static bool field_fits(struct colour_field field)
{
	return field.width && field.shift + field.width <= pixel_bytes * 8;
}

static bool measure(struct grid *grid)
{
	uint32_t columns = screen.width;
	uint32_t rows = screen.height;

	pixel_bytes = sizeof(uint16_t);
	if (screen.kind == DISPLAY_PIXELS) {
		pixel_bytes = ALIGN_UP(screen.bits_per_pixel, 8U) / 8;
		if (pixel_bytes > sizeof(uint32_t) || !field_fits(screen.red) ||
		    !field_fits(screen.green) || !field_fits(screen.blue))
			return false;
		scale = MIN(columns / FONT_WIDTH / WANTED_COLUMNS,
			    rows / FONT_HEIGHT / WANTED_ROWS);
		scale = MAX(scale, 1);
		columns /= FONT_WIDTH * scale;
		rows /= FONT_HEIGHT * scale;
	}
	grid->columns = MIN(columns, GRID_MAX_COLUMNS);
	grid->rows = MIN(rows, GRID_MAX_ROWS);
	return columns >= GRID_MIN_COLUMNS && rows >= GRID_MIN_ROWS &&
	       screen.pitch / pixel_bytes >= screen.width;
}

bool display_open(const struct display *display, struct grid *grid)
{
	size_t size = (size_t)display->pitch * display->height;

	screen = *display;
	if (screen.kind == DISPLAY_NONE || !measure(grid))
		return false;
	video = mmio_map(screen.address, size);
	if (!video)
		return false;
	/* Zeros are black, both as text and as pixels. */
	memset((void *)video, 0, size);
	for (unsigned row = 0; row < grid->rows; row++)
		for (unsigned column = 0; column < grid->columns; column++)
			shown[row][column] = (struct cell){' ', STYLE_PLAIN};
	if (screen.kind == DISPLAY_VGA_TEXT)
		outw(VGA_CRTC, VGA_CURSOR_OFF << 8 | VGA_CURSOR_START);
	return true;
}

static uint32_t channel(uint8_t level, struct colour_field field)
{
	return (uint32_t)((level * MASK(field.width) + UINT8_MAX / 2) / UINT8_MAX << field.shift);
}

static uint32_t pixel_of(uint32_t rgb)
{
	return channel((uint8_t)(rgb >> 16), screen.red) |
	       channel((uint8_t)(rgb >> 8), screen.green) | channel((uint8_t)rgb, screen.blue);
}

static void put_pixel(volatile uint8_t *at, uint32_t pixel)
{
	if (pixel_bytes == sizeof(pixel))
		*(volatile uint32_t *)at = pixel;
	else
		for (unsigned i = 0; i < pixel_bytes; i++)
			at[i] = (uint8_t)(pixel >> 8 * i);
}

static void draw_glyph(unsigned row, unsigned column, struct cell cell)
{
	uint32_t ink = pixel_of(palette[cell.style].ink);
	uint32_t paper = pixel_of(palette[cell.style].paper);

	for (unsigned y = 0; y < FONT_HEIGHT * scale; y++) {
		unsigned font_y = y / scale;
		volatile uint8_t *at = video +
				       ((size_t)row * FONT_HEIGHT * scale + y) * screen.pitch +
				       (size_t)column * FONT_WIDTH * scale * pixel_bytes;

		for (unsigned x = 0; x < FONT_WIDTH; x++) {
			uint32_t pixel = font_pixel(cell.character, x, font_y) ? ink : paper;

			for (unsigned i = 0; i < scale; i++, at += pixel_bytes)
				put_pixel(at, pixel);
		}
	}
}

static void draw_cell(unsigned row, unsigned column, struct cell cell)
{
	if (screen.kind == DISPLAY_PIXELS)
		draw_glyph(row, column, cell);
	else
		((volatile uint16_t *)(video + (size_t)row * screen.pitch))[column] =
			palette[cell.style].vga_attribute << 8 | (uint8_t)cell.character;
}

void display_show(const struct grid *grid)
{
	for (unsigned row = 0; row < grid->rows; row++) {
		for (unsigned column = 0; column < grid->columns; column++) {
			struct cell cell = grid->cells[row][column];
			struct cell *old = &shown[row][column];

			if (cell.character != old->character || cell.style != old->style)
				draw_cell(row, column, *old = cell);
		}
	}
	/* Write-combined pixels must not trickle out during the next measurement. */
	__asm__ volatile("sfence" : : : "memory");
}

#include "lib/format.h"

#include "lib/string.h"

struct format_sink {
	char *buffer;
	size_t capacity;
	size_t used;
};

struct conversion {
	bool left, zeros, alternate, wide;
	size_t width;
	size_t precision;
};

static void sink_text(struct format_sink *sink, const char *text, size_t length)
{
	for (size_t i = 0; i < length && sink->used < sink->capacity; i++)
		sink->buffer[sink->used++] = text[i];
}

static void sink_fill(struct format_sink *sink, char fill, size_t count)
{
	while (count-- && sink->used < sink->capacity)
		sink->buffer[sink->used++] = fill;
}

static void sink_field(struct format_sink *sink, const struct conversion *how, const char *prefix,
		       const char *text, size_t length)
{
	size_t prefix_length = strlen(prefix);
	size_t padding = how->width - MIN(how->width, prefix_length + length);

	if (!how->left && !how->zeros)
		sink_fill(sink, ' ', padding);
	sink_text(sink, prefix, prefix_length);
	if (!how->left && how->zeros)
		sink_fill(sink, '0', padding);
	sink_text(sink, text, length);
	if (how->left)
		sink_fill(sink, ' ', padding);
}

static void sink_number(struct format_sink *sink, const struct conversion *how, const char *prefix,
			uint64_t value, unsigned base)
{
	char digits[sizeof("18446744073709551615")];
	size_t first = sizeof(digits);

	do {
		digits[--first] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	sink_field(sink, how, prefix, digits + first, sizeof(digits) - first);
}

static int read_amount(const char **pattern, va_list *arguments)
{
	int amount = 0;

	if (**pattern == '*') {
		++*pattern;
		return va_arg(*arguments, int);
	}
	while (**pattern >= '0' && **pattern <= '9')
		amount = amount * 10 + *(*pattern)++ - '0';
	return amount;
}

static struct conversion read_conversion(const char **pattern, va_list *arguments)
{
	struct conversion how = {.precision = SIZE_MAX};

	for (; **pattern == '-' || **pattern == '0' || **pattern == '#'; ++*pattern) {
		how.left |= **pattern == '-';
		how.zeros |= **pattern == '0';
		how.alternate |= **pattern == '#';
	}
	int64_t width = read_amount(pattern, arguments);

	how.left |= width < 0;
	how.width = (size_t)(width < 0 ? -width : width);
	if (**pattern == '.') {
		++*pattern;
		how.precision = (size_t)read_amount(pattern, arguments);
	}
	for (; **pattern == 'l' || **pattern == 'z'; ++*pattern)
		how.wide = true;
	return how;
}

static void convert(struct format_sink *sink, const struct conversion *how, char kind,
		    va_list *arguments)
{
	if (kind == 'd') {
		int64_t value = how->wide ? va_arg(*arguments, int64_t) : va_arg(*arguments, int);

		sink_number(sink, how, value < 0 ? "-" : "",
			    value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
	} else if (kind == 'u' || kind == 'x') {
		uint64_t value =
			how->wide ? va_arg(*arguments, uint64_t) : va_arg(*arguments, unsigned);

		sink_number(sink, how, how->alternate && value ? "0x" : "", value,
			    kind == 'x' ? 16 : 10);
	} else if (kind == 's') {
		const char *text = va_arg(*arguments, const char *);

		text = text ? text : "(null)";
		sink_field(sink, how, "", text, strnlen(text, how->precision));
	} else if (kind == 'c') {
		char character = (char)va_arg(*arguments, int);

		sink_field(sink, how, "", &character, 1);
	} else {
		sink_fill(sink, kind, 1);
	}
}

size_t vformat(char *buffer, size_t size, const char *pattern, va_list arguments)
{
	if (!size)
		return 0;

	struct format_sink sink = {.buffer = buffer, .capacity = size - 1};
	va_list rest;

	va_copy(rest, arguments);
	while (*pattern) {
		if (*pattern != '%') {
			sink_text(&sink, pattern++, 1);
			continue;
		}
		pattern++;
		struct conversion how = read_conversion(&pattern, &rest);

		if (*pattern)
			convert(&sink, &how, *pattern++, &rest);
	}
	va_end(rest);
	buffer[sink.used] = '\0';
	return sink.used;
}

size_t format(char *buffer, size_t size, const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	size_t length = vformat(buffer, size, pattern, arguments);

	va_end(arguments);
	return length;
}

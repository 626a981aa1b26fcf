#include "lib/settings.h"

#define UTF8_BOM       "\xef\xbb\xbf"
#define UTF16_LE_BOM   "\xff\xfe"
#define UTF16_BE_BOM   "\xfe\xff"
#define UTF8_NBSP_LEAD 0xc2
#define NO_BREAK_SPACE 0xa0
#define DOS_END	       0x1a

static bool has_mark(struct bytes source, const char *mark)
{
	return source.size >= strlen(mark) && memcmp(source.data, mark, strlen(mark)) == 0;
}

static char plain_character(unsigned code)
{
	if (code == '\t' || code == '\0' || code == DOS_END || code == NO_BREAK_SPACE)
		return ' ';
	return code == '\n' || is_printable((int)code) ? (char)code : SETTINGS_FOREIGN;
}

struct settings_reader settings_open(struct bytes source, char *storage)
{
	const uint8_t *bytes = source.data;
	bool little = has_mark(source, UTF16_LE_BOM);
	bool big = has_mark(source, UTF16_BE_BOM);
	size_t step = little || big ? 2 : 1;
	size_t first = step == 2 ? 2 : has_mark(source, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
	unsigned previous = 0;
	char *out = storage;

	for (size_t at = first; at + step <= source.size; at += step) {
		unsigned code = step == 1 ? bytes[at] : bytes[at + big] | bytes[at + little] << 8;

		if (step == 1 && code == NO_BREAK_SPACE && previous == UTF8_NBSP_LEAD)
			out--;
		/* The space gives a word at the end of a line room for its terminator. */
		if (code == '\r' || (code == '\n' && previous != '\r')) {
			*out++ = ' ';
			*out++ = '\n';
		} else if (code != '\n') {
			*out++ = plain_character(code);
		}
		previous = code;
	}
	*out = '\0';
	return (struct settings_reader){storage, 1};
}

static char *skip_spaces(char *text)
{
	while (*text == ' ')
		text++;
	return text;
}

static char *word_end(char *text, char also)
{
	while (*text && *text != ' ' && *text != '\n' && *text != also)
		text++;
	return text;
}

static char *next_word(struct settings_reader *reader)
{
	bool comment = false;
	char *text = reader->next;

	for (; *text && (comment || *text == ' ' || *text == '\n' || *text == '#'); text++) {
		comment = *text != '\n' && (comment || *text == '#');
		reader->line += *text == '\n';
	}
	return text;
}

static bool is_value(char *word)
{
	char *end = word_end(word, '=');

	return end != word && *word != '#' && *skip_spaces(end) != '=';
}

/* Takes the spaces out of a list such as "a, b", and returns where the value then ends. */
static char *value_end(char *value)
{
	char *end = word_end(value, ' ');

	for (char *word; end != value && is_value(word = skip_spaces(end)) &&
			 (end[-1] == ',' || *word == ',');) {
		for (; *word && *word != ' ' && *word != '\n'; word++) {
			*end++ = *word;
			*word = ' ';
		}
	}
	return end;
}

/* After "key= ", the next word is the value unless it is a setting or a comment. */
static char *value_start(char *after_equals)
{
	return is_value(skip_spaces(after_equals)) ? skip_spaces(after_equals) : after_equals;
}

bool settings_next(struct settings_reader *reader, struct setting *setting)
{
	char *key = next_word(reader);
	char *key_end = word_end(key, '=');
	char *end = key_end;
	char *value = NULL;

	if (!*key)
		return false;
	if (*skip_spaces(key_end) == '=') {
		value = value_start(skip_spaces(key_end) + 1);
		end = value_end(value);
	}
	reader->next = *end ? end + 1 : end;
	*key_end = *end = '\0';

	if (value && end - value >= 2 && (*value == '"' || *value == '\'') && end[-1] == *value) {
		end[-1] = '\0';
		value++;
	}
	for (char *letter = key; *letter; letter++)
		*letter = to_lower(*letter);
	*setting = (struct setting){key, value, reader->line};
	return true;
}

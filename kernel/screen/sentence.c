#include "kernel/screen/sentence.h"

#include "kernel/screen/digest.h"
#include "lib/format.h"
#include "lib/string.h"

void say(struct sentence *sentence, const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	sentence->length += vformat(sentence->text + sentence->length,
				    sizeof(sentence->text) - sentence->length, pattern, arguments);
	va_end(arguments);
}

void say_separator(struct sentence *sentence, const char *separator)
{
	if (sentence->length)
		say(sentence, "%s", separator);
}

void say_fields(struct sentence *sentence, const char *record, const char *pattern)
{
	size_t optional_from = 0;
	bool missing = false;

	for (; *pattern; pattern++) {
		if (*pattern == '[') {
			optional_from = sentence->length;
			missing = false;
		} else if (*pattern == ']') {
			if (missing)
				sentence->text[sentence->length = optional_from] = '\0';
		} else if (*pattern == '{') {
			const char *end = strchr(pattern, '}');
			char key[DIGEST_NAME_SIZE];
			digest_line value;

			format(key, sizeof(key), "%.*s", (int)(end - pattern - 1), pattern + 1);
			missing |= !*record_value(record, key, value, sizeof(value));
			say(sentence, "%s", value);
			pattern = end;
		} else {
			say(sentence, "%c", *pattern);
		}
	}
}

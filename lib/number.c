#include "lib/number.h"

#include "lib/string.h"

unsigned digit_value(char digit)
{
	digit = to_lower(digit);
	if (digit >= '0' && digit <= '9')
		return (unsigned)(digit - '0');
	return digit >= 'a' && digit <= 'f' ? (unsigned)(digit - 'a' + 10) : UINT8_MAX;
}

bool parse_number(const char *text, uint64_t *value)
{
	unsigned base = 10;
	uint64_t sum = 0;

	if (text[0] == '0' && to_lower(text[1]) == 'x') {
		base = 16;
		text += 2;
	}
	do {
		unsigned digit = digit_value(*text);

		if (digit >= base || sum > (UINT64_MAX - digit) / base)
			return false;
		sum = sum * base + digit;
	} while (*++text);
	*value = sum;
	return true;
}

bool parse_number_within(const char *text, uint64_t least, uint64_t most, uint64_t *result)
{
	uint64_t number;

	if (!parse_number(text, &number) || number < least || number > most)
		return false;
	*result = number;
	return true;
}

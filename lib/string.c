#include "lib/string.h"

#if !__STDC_HOSTED__

void *memcpy(void *to, const void *from, size_t bytes)
{
	void *next = to;
	size_t words = bytes / sizeof(uint64_t);
	size_t rest = bytes % sizeof(uint64_t);

	__asm__ volatile("rep movsq" : "+D"(next), "+S"(from), "+c"(words) : : "memory");
	__asm__ volatile("rep movsb" : "+D"(next), "+S"(from), "+c"(rest) : : "memory");
	return to;
}

void *memmove(void *to, const void *from, size_t bytes)
{
	if ((uintptr_t)to <= (uintptr_t)from)
		return memcpy(to, from, bytes);
	while (bytes--)
		((char *)to)[bytes] = ((const char *)from)[bytes];
	return to;
}

void *memset(void *to, int value, size_t bytes)
{
	void *next = to;
	uint64_t pattern = (uint8_t)value * (UINT64_MAX / UINT8_MAX);
	size_t words = bytes / sizeof(uint64_t);
	size_t rest = bytes % sizeof(uint64_t);

	__asm__ volatile("rep stosq" : "+D"(next), "+c"(words) : "a"(pattern) : "memory");
	__asm__ volatile("rep stosb" : "+D"(next), "+c"(rest) : "a"(pattern) : "memory");
	return to;
}

int memcmp(const void *a, const void *b, size_t bytes)
{
	const uint8_t *left = a;
	const uint8_t *right = b;

	for (size_t i = 0; i < bytes; i++)
		if (left[i] != right[i])
			return left[i] - right[i];
	return 0;
}

size_t strlen(const char *text)
{
	return strnlen(text, SIZE_MAX);
}

size_t strnlen(const char *text, size_t limit)
{
	size_t length = 0;

	while (length < limit && text[length])
		length++;
	return length;
}

int strcmp(const char *a, const char *b)
{
	return strncmp(a, b, SIZE_MAX);
}

int strncmp(const char *a, const char *b, size_t limit)
{
	for (size_t i = 0; i < limit; i++)
		if (a[i] != b[i] || !a[i])
			return (uint8_t)a[i] - (uint8_t)b[i];
	return 0;
}

char *strchr(const char *text, int wanted)
{
	for (; *text != (char)wanted; text++)
		if (!*text)
			return NULL;
	return (char *)text;
}

char *strstr(const char *text, const char *wanted)
{
	size_t length = strlen(wanted);

	for (; strncmp(text, wanted, length) != 0; text++)
		if (!*text)
			return NULL;
	return (char *)text;
}

#endif

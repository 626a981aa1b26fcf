#include "lib/crc32.h"

#define CRC32_POLYNOMIAL 0xedb88320U /* bit-reversed */

static uint32_t crc32_of_byte(uint8_t byte)
{
	static uint32_t known[UINT8_MAX + 1];

	if (!known[byte]) {
		uint32_t crc = byte;

		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CRC32_POLYNOMIAL : 0);
		known[byte] = crc;
	}
	return known[byte];
}

uint32_t crc32(uint32_t crc, const void *data, size_t bytes)
{
	crc = ~crc;
	for (size_t i = 0; i < bytes; i++)
		crc = crc >> 8 ^ crc32_of_byte((uint8_t)crc ^ ((const uint8_t *)data)[i]);
	return ~crc;
}

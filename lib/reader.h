/*
 * A bounds-checked cursor over little-endian bytes. A read past the end gives 0, sets `failed` and
 * moves to the end, so a parser may read a whole record and check once.
 */
#pragma once

#include <endian.h>
#include <string.h>

#include "lib/macros.h"

#define MAX_LEB128_SIZE 10 /* of a 64-bit number */

/* Borrowed memory. */
struct bytes {
	const uint8_t *data;
	size_t size;
};

/* What follows the first @offset bytes. */
static inline struct bytes bytes__from(struct bytes bytes, size_t offset)
{
	return offset < bytes.size ? (struct bytes){ bytes.data + offset, bytes.size - offset } :
				     (struct bytes){};
}

static inline bool bytes__hold(struct bytes bytes, const void *pointer)
{
	return (uintptr_t)pointer - (uintptr_t)bytes.data < bytes.size;
}

struct reader {
	const uint8_t *pos;
	const uint8_t *end;
	bool failed;
};

static inline struct reader reader__at(struct bytes bytes, uint64_t offset)
{
	if (!bytes.data || offset > bytes.size)
		return (struct reader){ .failed = offset > 0 };
	return (struct reader){ bytes.data + offset, bytes.data + bytes.size, false };
}

static inline size_t reader__left(const struct reader *reader)
{
	return reader->end - reader->pos;
}

static inline void reader__fail(struct reader *reader)
{
	reader->failed = true;
	reader->pos = reader->end;
}

static inline struct bytes reader__bytes(struct reader *reader, uint64_t size)
{
	struct bytes bytes = { reader->pos, size };

	if (size > reader__left(reader)) {
		reader__fail(reader);
		return (struct bytes){};
	}
	if (size)
		reader->pos += size;
	return bytes;
}

/* An unsigned number of @size bytes, at most 8. */
static inline uint64_t reader__uint(struct reader *reader, size_t size)
{
	uint64_t value = 0;

	if (!size || size > sizeof(value) || size > reader__left(reader)) {
		reader__fail(reader);
		return 0;
	}
	memcpy(&value, reader->pos, size);
	reader->pos += size;
	return le64toh(value);
}

static inline uint64_t low_bits(uint64_t number, unsigned int width)
{
	return width < 64 ? number & ((UINT64_C(1) << width) - 1) : number;
}

static inline int64_t sign_extend(uint64_t value, unsigned int bits)
{
	return bits && bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}

static inline int64_t reader__int(struct reader *reader, size_t size)
{
	return sign_extend(reader__uint(reader, size), size * 8);
}

static inline uint64_t reader__leb128(struct reader *reader, bool is_signed)
{
	uint64_t value = 0;
	unsigned int shift = 0;

	while (reader->pos != reader->end) {
		uint8_t byte = *reader->pos++;

		if (shift < 64) {
			value |= (uint64_t)(byte & 0x7f) << shift;
			shift += 7;
		}
		if (!(byte & 0x80))
			return is_signed ? (uint64_t)sign_extend(value, shift) : value;
	}
	reader__fail(reader);
	return 0;
}

static inline uint64_t reader__uleb(struct reader *reader)
{
	if (__builtin_expect(reader->pos != reader->end && *reader->pos < 0x80, true))
		return *reader->pos++;
	return reader__leb128(reader, false);
}

static inline int64_t reader__sleb(struct reader *reader)
{
	return (int64_t)reader__leb128(reader, true);
}

/* A NUL-terminated string; "" on failure. */
static inline const char *reader__string(struct reader *reader)
{
	const char *text = (const char *)reader->pos;
	const uint8_t *nul = text ? memchr(text, 0, reader__left(reader)) : NULL;

	if (!nul) {
		reader__fail(reader);
		return "";
	}
	reader->pos = nul + 1;
	return text;
}

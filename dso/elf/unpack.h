/* Whole files compressed with xz, gzip or zstd, as modules and MiniDebugInfo are. */
#pragma once

#include "lib/reader.h"
#include "lib/vec.h"

struct byte_list {
	VEC_FIELDS(uint8_t);
};

/*
 * How much a file of @file_size bytes may unpack to, in all. DWARF shrinks to between a third and
 * a twentieth, so this stops only a small file that is made to fill memory.
 */
uint64_t unpack__limit(uint64_t file_size);
RETURNS_ERROR struct error *unpack__too_large(uint64_t limit);

/* Of a whole file, packed or not. It is above any real module with its DWARF. */
#define MAX_UNPACKED_FILE (UINT64_C(1) << 31)

/* Judges by the first few bytes. */
bool is_packed(struct bytes start);
/* Fills the empty list @out. */
struct error *unpack(struct bytes packed, struct byte_list *out);

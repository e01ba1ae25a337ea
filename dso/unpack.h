/* Whole files compressed with xz, gzip or zstd, as modules and MiniDebugInfo are. */
#pragma once

#include "lib/reader.h"
#include "lib/vec.h"

struct byte_list {
	VEC_FIELDS(uint8_t);
};

/* Judges by the first few bytes. */
bool is_packed(struct bytes start);
/* Fills the empty list @out. */
struct error *unpack(struct bytes packed, struct byte_list *out);

/* Where an object is at one place in the code, and how to read parts of it. */
#pragma once

#include "value/expr.h"
#include "value/unavailable.h"

enum location_kind {
	LOC_MISSING,
	LOC_MEMORY,  /* at the address @expr */
	LOC_VALUE,   /* nowhere in memory: @expr is the object itself */
	LOC_BYTES,   /* a constant */
	LOC_POINTER, /* a pointer that was optimized away, to @offset bytes into @pointee */
	LOC_PIECES,
};

/* How a value was found where the DWARF gives none. The names are part of the JSON contract. */
enum found_by {
	FOUND_IN_DWARF,
	FOUND_BY_CONVENTION,
	FOUND_AT_CALL_SITE,
	FOUND_BY_DATA_FLOW,
	FOUND_BY_COMPANION,
};

extern const char *const found_by_names[FOUND_BY_COMPANION + 1];

struct location {
	enum location_kind kind;
	enum unavailable reason; /* LOC_MISSING */
	const struct expr *expr;
	enum found_by found_by;
	uint8_t vector_reg; /* if it is missing because it lies in one, its DWARF number; else 0 */
	bool in_user_memory;
	bool is_on_entry; /* registers and memory are those of the function's entry */
	struct bytes bytes;
	void *pointee; /* as whoever made the location knows it; in DWARF, a DIE */
	int64_t offset;
	const struct location_piece *pieces;
	size_t nr_pieces;
};

struct location_piece {
	struct location location;
	uint64_t bit_offset; /* into that location */
	uint64_t bits;
};

/* Either an expression, or why there is none. */
struct value {
	const struct expr *expr;
	enum unavailable reason;
};

static inline struct location location__missing(enum unavailable reason)
{
	return (struct location){ .kind = LOC_MISSING, .reason = reason };
}

struct error *location__of_register(unsigned int reg, struct arena *arena, struct location *ret);

/* For one that has no constant and no pointee. */
bool location__equal(const struct location *a, const struct location *b);
/* Steps into the one piece that holds all of a part, if there is one, and adjusts its offset. */
struct location location__narrow(struct location location, uint64_t *bit_offset, uint64_t bits);

/* A number of at most 64 bits. What lies above those bits is undefined. */
struct error *location__read(struct location location, uint64_t bit_offset, unsigned int bits,
			     struct arena *arena, struct value *ret);
/* An object of any size, as one wide load or as pieces. */
struct error *location__read_object(struct location location, uint64_t bit_offset, uint32_t size,
				    struct arena *arena, struct value *ret);
struct error *location__address(struct location location, uint64_t bit_offset, uint64_t bits,
				struct arena *arena, struct value *ret);

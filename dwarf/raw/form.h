/* Attribute values as the file encodes them, for the two parsers that bypass libdw. */
#pragma once

#include <dwarf.h>

#include "dwarf/raw/sections.h"

/* What decoding the values of one unit or line table depends on. */
struct encoding {
	const struct debug_sections *sections;
	uint16_t version;
	uint8_t address_size;
	uint8_t offset_size;
	uint64_t str_offsets_base;
};

struct form_value {
	uint32_t form; /* 0 if the attribute is absent */
	union {
		uint64_t number;
		const char *text; /* DW_FORM_string only */
	};
};

/* Equal for two encodings that give every form the same size. */
static inline uint32_t encoding__layout(const struct encoding *encoding)
{
	return (uint32_t)encoding->version << 16 | encoding->address_size << 8 |
	       encoding->offset_size;
}

#define FORM_SIZE_VARIES (-1)

int encoding__form_size(const struct encoding *encoding, uint64_t form);
/* Blocks are only skipped. An unknown form fails @reader. */
struct form_value encoding__read(const struct encoding *encoding, struct reader *reader,
				 uint64_t form);
/* NULL if @value is no string, or points nowhere. */
const char *encoding__string(const struct encoding *encoding, struct form_value value);

/* The length that starts a unit or a table. Its own size tells that of the offsets in there. */
uint64_t read_length(struct reader *reader, uint8_t *offset_size);
/* Entry @index of the array of @size-byte numbers at @base. False if it is outside @section. */
bool read_table_entry(struct bytes section, uint64_t base, uint64_t index, size_t size,
		      uint64_t *ret);

/* The tables in which a kernel or a module lists its special instructions. */
#pragma once

#include "dso/dso.h"

enum kernel_table {
	TABLE_JUMP_LABELS,
	TABLE_FIXUPS, /* instructions that may fault, and where they go on */
	TABLE_BUGS,
	TABLE_STATIC_CALLS,
	TABLE_ALTERNATIVES,
	TABLE_PARAVIRT, /* until 6.7; then these became alternatives */
	TABLE_FTRACE,	/* on arm64, the function's entry or its first nop */
	TABLE_BLACKLIST,
	TABLE_CFI_TRAPS,
	NR_KERNEL_TABLES,
};

struct kernel_record {
	struct elf_addr addr;
	struct elf_addr target; /* of a jump label or a fixup; an alternative's replacement */
	uint8_t size;		/* of the code that an alternative replaces */
	uint8_t target_size;
	bool is_warning;   /* a bug trap after which the code goes on */
	bool has_callback; /* an alternative whose @target is a function that writes the new code */
};

struct kernel_record_list {
	VEC_FIELDS(struct kernel_record);
};

/* Most tables are unsorted, and chaining their records by address costs far less than a sort. */
struct table_index {
	bool loaded;
	struct elf_addr start;
	struct bytes bytes;
	size_t record_size;
	uint8_t bias; /* added to each address */
	bool has_callbacks;
	uint32_t *buckets; /* record numbers count from 1; 0 ends a chain */
	uint32_t *next;
	size_t nr_buckets;
};

#define NR_UNPROBED_TEXTS 5

struct kernel_tables {
	struct table_index tables[NR_KERNEL_TABLES];
	bool texts_loaded;
	struct addr_range unprobed_texts[NR_UNPROBED_TEXTS];
};

/* Appends the records whose address lies in @range, in no particular order. */
struct error *kernel_table__find(struct dso *dso, enum kernel_table table, struct addr_range range,
				 struct kernel_record_list *list);
struct error *kernel_table__lists(struct dso *dso, enum kernel_table table, struct addr_range range,
				  bool *ret);
struct error *kernel_table__is_empty(struct dso *dso, enum kernel_table table, bool *ret);
/* Whether @addr lies in the noinstr, entry or kprobes text. */
struct error *kernel__is_unprobed_text(struct dso *dso, struct elf_addr addr, bool *ret);

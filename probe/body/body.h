/* One function's machine code together with its DWARF: which statement starts where, and whose. */
#pragma once

#include "dwarf/line/line.h"
#include "dwarf/location/evaluate.h"
#include "flow/loops.h"
#include "probe/body/image.h"

struct body {
	struct image *image;
	struct instance *instance; /* NULL without DWARF */
	struct elf_addr entry;
	struct code *code; /* after body__decode(); never for a kernel known only by kallsyms */
	struct dominators dominators; /* after body__find_dominators() */

	/* After body__read_lines(). */
	const struct line_table *lines;
	bool has_statement_rows; /* each statement has a row of its own, as in optimised gcc code */
	struct elf_addr prologue_end;
	struct hashmap owners;		/* by row, and by instruction */
	struct hashmap surveys;		/* by copy; see probe/evidence/ */
	struct hashmap marks;		/* of long blocks; see there */
	struct hashmap slots;		/* see place__may_have_set() */
	struct looped_row *looped_rows; /* see body__looped_rows() */
	size_t nr_looped_rows;
};

struct row_span {
	const struct line_row *rows;
	size_t len;
};

#define row_span__for_each(row, span) array__for_each(row, (span).rows, (span).len)

/* A line and column in the source of some copy. */
struct position {
	uint32_t line;
	uint32_t column;
};

void body__cleanup(struct body *body);
/* The same for a copy in an image and in its twins. @instance may be NULL. */
uint64_t copy__identity(const struct body *body, const struct instance *instance);
bool body__is_live(const struct body *body);
/* False where the DWARF does not tell. */
bool body__is_optimised(struct body *body);
struct error *body__decode(struct body *body);
struct error *body__find_dominators(struct body *body);
struct error *body__read_lines(struct body *body);

/* The instruction that starts at @addr, or NULL. */
const struct insn *body__insn(const struct body *body, struct elf_addr addr);
/* The rows that start in @range, or at @addr. */
struct row_span body__rows(const struct body *body, struct addr_range range);
struct row_span body__rows_at(const struct body *body, struct elf_addr addr);
/* The row that the instruction at @addr belongs to, or NULL. */
const struct line_row *body__row_at(const struct body *body, struct elf_addr addr);
struct row_span body__block_rows(const struct body *body, uint32_t block);

/* A statement's row in a block that may run again. */
struct looped_row {
	const struct line_row *row;
	uint32_t block;
};

/* Those of one line, by block. */
struct error *body__looped_rows(struct body *body, uint32_t line, const struct looped_row **ret,
				size_t *count);

struct moment body__moment(const struct body *body, struct instant instant, struct arena *arena);

/* The copy whose source holds the row's line; NULL if the DWARF has lost it. */
struct error *body__owner(struct body *body, const struct line_row *row, struct instance **ret);
/* The innermost copy that holds the instruction. */
struct error *body__holder(struct body *body, const struct insn *insn, struct instance **ret);
/* Where a row of @owner lies in the source of @outer, which is @owner or one of its callers. */
struct position row__position_in(const struct line_row *row, const struct instance *owner,
				 const struct instance *outer);

static inline bool row__starts_statement(const struct line_row *row)
{
	return row->is_stmt && row->line;
}

/* The last row at an address describes the instruction there; those before it have none. */
static inline bool row__has_code(const struct line_row *row)
{
	return row[1].addr.v != row->addr.v;
}

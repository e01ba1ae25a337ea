/* The rules of all files that the stacks of a run are likely to lead through, made beforehand. */
#pragma once

#include "trace/backend.h"
#include "trace/calls/unwind.h"

struct table_row {
	uint32_t offset; /* in the file. The rule holds up to that of the next row */
	struct simple_rule rule;
};

struct table_file {
	const char *path;
	uint64_t inode, size;
	uint32_t first_row, nr_rows; /* the first has the offset 0 */
};

struct unwind_table {
	VEC(struct table_file) files;
	VEC(struct table_row) rows;
};

/* Fills a zeroed one. The paths go in @arena. A file that cannot be read is left out. */
struct error *unwind_table__init(struct unwind_table *table, const struct trace_job *job,
				 struct arena *arena);
/* Also serves SCOPED(unwind_table). */
void unwind_table__cleanup(struct unwind_table *table);

#define MAX_ROWS_OF_FILE (1u << 21)

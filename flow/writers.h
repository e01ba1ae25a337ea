/* Which instructions can have put in a register what it holds. */
#pragma once

#include "flow/code.h"

struct writers {
	VEC_FIELDS(const struct insn *);
	bool has_entry; /* on some way, none has since the function's entry */
};

/* Fills a zeroed list with the last one on each way to @insn. */
struct error *code__find_writers(const struct code *code, const struct insn *insn, unsigned int reg,
				 struct writers *ret);

/* From the machine to the source: which variables a register or a stack slot holds. */
#pragma once

#include "probe/body/body.h"
#include "value/type.h"

struct holder {
	const char *name;
	struct instance *instance; /* whose variable it is */
	struct type *type;
	unsigned int reg;
	bool is_in_memory; /* at reg + offset */
	int64_t offset;
};

struct holder_list {
	VEC_FIELDS(struct holder);
};

/* Appends those that can be named just before @insn, from the innermost inlined call outward. */
struct error *body__list_holders(struct body *body, const struct insn *insn,
				 struct holder_list *list);

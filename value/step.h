/* What one instruction does, as expressions: its result, its test, and its effect on a value. */
#pragma once

#include "flow/code.h"
#include "value/expr.h"

enum direction {
	BACKWARDS, /* the value is known after the instruction, and wanted before it */
	FORWARDS,
};

/* What an expression reads at its site, so not what it takes from the function's entry. */
struct expr_inputs {
	uint64_t regs;
	bool memory;
};

struct expr_inputs expr__inputs(const struct expr *expr);
/* NULL when memory runs out. */
const struct expr *expr__replace(struct arena *arena, const struct expr *expr, unsigned int reg,
				 const struct expr *with);

/* Where an operand in memory lies. */
const struct expr *operand__address(const struct operand *operand, struct arena *arena);
/* @kind is from OPERATION_ADD to OPERATION_TEST. */
enum arith_op operation_kind__arith(enum operation_kind kind);
/* What an instruction stores, or its whole result register holds afterwards. NULL if not known. */
const struct expr *operation__result(const struct operation *op, struct arena *arena);

/* *@expr becomes NULL if the value cannot be had on the other side. */
struct error *expr__carry(const struct expr **expr, const struct code *code,
			  const struct insn *insn, enum direction direction, struct arena *arena);
/* What is not 0 when the conditional branch @insn is taken, or is not. */
const struct expr *branch__guard(const struct code *code, const struct insn *insn, bool taken,
				 struct arena *arena);

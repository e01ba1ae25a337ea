/* What a flow graph must know about the code that a function calls or jumps to. */
#pragma once

#include "dso/dso.h"

enum callee_kind {
	CALLEE_FUNCTION,
	CALLEE_UNKNOWN, /* no function starts there */
	CALLEE_RETURN_THUNK,
	CALLEE_INDIRECT_THUNK, /* a retpoline */
	CALLEE_RETURNS_TWICE,
};

enum returning {
	RETURNING_UNDECIDED,
	RETURNING_MAYBE,
	RETURNING_NEVER,
};

struct callee {
	enum callee_kind kind;
	const char *name;	  /* "" if it has none */
	struct addr_range range;  /* of the symbol or frame around the address; may be empty */
	bool is_nameless_part;	  /* a cold part in a stripped binary */
	uint8_t reg;		  /* that an indirect thunk jumps through */
	enum returning returning; /* ask callee__never_returns() */
};

/* Both look through PLT stubs. The dso owns the result. */
struct error *callee__at(struct dso *dso, struct elf_addr addr, struct callee **ret);
/* @insn is a call of either kind. *ret is NULL if the callee is only known at run time. */
struct error *callee__of_call(struct dso *dso, const struct insn *insn, struct callee **ret);
/* The register or memory that a call or a jump takes its target from; else OPERAND_UNKNOWN. */
struct error *insn__indirect_target(struct dso *dso, const struct insn *insn, struct operand *ret);
struct error *callee__never_returns(struct dso *dso, struct callee *callee, bool *ret);

/* The length of "f" in "f.cold" or "f.cold.2"; 0 if @name is not that of a cold part. */
size_t cold_part__stem(const char *name);
bool cold_part__belongs_to(const char *name, const char *function);
/*
 * Whether the symbol is that of a piece of a function: a part that was split off, or a coroutine's
 * later steps.
 */
bool symbol_continues_call(const char *name);

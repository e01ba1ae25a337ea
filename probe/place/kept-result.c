#include "probe/place/kept-result.h"

#include "dwarf/call-site.h"
#include "flow/callers.h"
#include "lib/path.h"
#include "probe/place/landmarks.h"

/* How many instructions after a call are searched for a use of its result. */
#define MAX_STEPS 64

/* Follows the likeliest way on from a call, until the result is used or overwritten. */
static struct error *call__uses_result(struct body *caller, const struct insn *insn,
				       uint64_t result, bool *ret)
{
	const struct code *code = caller->code;

	for (size_t steps = 0; steps < MAX_STEPS; steps++) {
		const struct block *block = code__block_of(code, insn);
		struct insn_effects effects;

		if (insn != block__last(code, block)) {
			insn++;
		} else if (block->nr_succs) {
			insn = block__first(code, &code->blocks[block->succs->block]);
		} else {
			*ret |= block->exit != EXIT_NEVER_RETURNS && caller->instance &&
				instance__has(caller->instance, TRAIT_RESULT);
			return NULL;
		}
		if (insn__is_call(insn))
			return NULL;
		TRY(code__effects(code, insn, &effects));
		*ret |= insn->flow != FLOW_RETURN && effects.regs_read & result;
		if (*ret || effects.regs_written & result)
			return NULL;
	}
	return NULL;
}

static struct error *calls__use_result(const struct addr_list *returns, struct body *callee,
				       uint64_t result, bool *ret)
{
	vec__for_each(after, returns) {
		struct elf_addr inside = { after->v - 1 };
		SCOPED(error) struct error *unknown = NULL;
		const struct insn *call;
		struct body *caller;

		if (*ret || !debuginfo__is_live_code(callee->image->debuginfo, inside))
			continue;
		unknown = image__body_at(callee->image, inside, &caller);
		if (unknown)
			continue;
		TRY(body__decode(caller));
		call = code__insn_at(caller->code, inside);
		if (call && call->target.v == callee->entry.v && caller != callee)
			TRY(call__uses_result(caller, call, result, ret));
	}
	return NULL;
}

/* Whether something is put in the result register just before a return, and for no other use. */
static struct error *block__sets_result(const struct code *code, const struct block *block,
					uint64_t result, bool *ret)
{
	for (const struct insn *insn = block__last(code, block);
	     insn-- > block__first(code, block) && !insn__is_call(insn);) {
		struct insn_effects effects;

		TRY(code__effects(code, insn, &effects));
		/* clang drops a word of the stack by popping it there. */
		if (effects.regs_written & REG_BIT(dso__arch(code->dso)->sp) &&
		    effects.regs_written & result)
			break;
		*ret |= effects.regs_written & result && !effects.writes_memory;
		if ((effects.regs_written | effects.regs_read) & result)
			break;
	}
	return NULL;
}

/* LLVM changes a function that only its own module can call, and gives it no other name. */
struct error *body__may_lose_result(struct body *body, unsigned int reg, bool *ret)
{
	struct symbol symbol;

	TRY(dso__symbol_at(body->image->dso, body->entry, &symbol));
	*ret = !starts_with(body->instance->unit->producer, "GNU") &&
	       body->instance->unit->language != DW_LANG_Go &&
	       (body__is_optimised(body) || body->instance->unit->language == DW_LANG_Rust) &&
	       (symbol.name ? !symbol.is_global : !instance__has(body->instance, TRAIT_EXTERNAL));
	if (*ret)
		TRY(body__decode(body));
	array__for_each(block, *ret ? body->code->blocks : NULL, *ret ? body->code->nr_blocks : 0) {
		bool sets_result = false;

		if (block->exit == EXIT_RETURN)
			TRY(block__sets_result(body->code, block, REG_BIT(reg), &sets_result));
		if (sets_result) {
			*ret = false;
			break;
		}
	}
	return NULL;
}

struct error *body__keeps_result(struct body *body, unsigned int reg, bool *ret)
{
	SCOPED(vec) struct addr_list returns = {};
	bool is_clone, may_be_changed = false;
	struct symbol symbol;

	TRY(dso__symbol_at(body->image->dso, body->entry, &symbol));
	is_clone = symbol.name &&
		   (strstr(symbol.name, ".isra.") || strstr(symbol.name, ".constprop.") ||
		    strstr(symbol.name, ".part."));
	if (body->instance && instance__has(body->instance, TRAIT_OWN_CONVENTION))
		is_clone = true;
	if (body->instance && !is_clone)
		TRY(body__may_lose_result(body, reg, &may_be_changed));
	*ret = !is_clone && !may_be_changed;
	if (*ret || !body->instance)
		return NULL;
	TRY(instance__find_callers(body->instance, &returns));
	if (!returns.len)
		TRY(dso__guess_callers(body->image->dso, body->entry, &returns));
	/* One that is only called through pointers must be as its type says. */
	*ret = !is_clone && !returns.len;
	return calls__use_result(&returns, body, REG_BIT(reg), ret);
}

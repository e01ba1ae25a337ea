/* What a function's callers and callees mean for a probe on its return. */
#include "dso/code-callee.h"
#include "dso/dynamic.h"
#include "probe/exits.h"

/* How many functions are followed in search of a callback. */
#define MAX_CALLEES 48
/* How many instructions after a call are searched for a use of its result. */
#define MAX_STEPS 64

struct callee_search {
	struct dso *dso;
	struct addr_list pending;
	struct hashmap seen;
	bool may_unwind;
};

static void callee_search__cleanup(struct callee_search *search)
{
	vec__cleanup(&search->pending);
	hashmap__cleanup(&search->seen);
}

static bool is_own_function(struct dso *dso, struct elf_addr addr)
{
	const struct dso_section *section = dso__section_at(dso, addr);

	return section && !strstr(section->name, ".plt");
}

static struct error *callee_search__scan(struct callee_search *search, const struct code *code)
{
	array__for_each(insn, code->insns, code->nr_insns) {
		const struct block *block = code__block_of(code, insn);
		bool is_tail_call =
			block->exit == EXIT_TAIL_CALL && insn == block__last(code, block);
		struct callee *callee = NULL;

		if (block->exit == EXIT_NEVER_RETURNS || (!insn__is_call(insn) && !is_tail_call))
			continue;
		if (insn->flow == FLOW_CALL_INDIRECT || insn->flow == FLOW_JUMP_INDIRECT) {
			if (!is_tail_call)
				TRY(callee__of_call(search->dso, insn, &callee));
			search->may_unwind |= !callee;
		} else if (!hashmap__get(&search->seen, insn->target.v) &&
			   search->seen.len < MAX_CALLEES &&
			   is_own_function(search->dso, insn->target)) {
			TRY(hashmap__set(&search->seen, insn->target.v, search));
			TRY(vec__push(&search->pending, insn->target));
		}
	}
	return NULL;
}

/* A C library is unwound through when a callback throws, as one given to qsort() may. */
static struct error *code__calls_back(const struct code *function, bool *ret)
{
	SCOPED(callee_search) struct callee_search search = { .dso = function->dso };

	TRY(callee_search__scan(&search, function));
	for (size_t i = 0; i < search.pending.len && !search.may_unwind; i++) {
		SCOPED(code) struct code *code = NULL;
		SCOPED(error)
		struct error *err = code__new_at(search.dso, search.pending.items[i], &code);

		if (!err)
			TRY(callee_search__scan(&search, code));
	}
	*ret = search.may_unwind;
	return NULL;
}

struct error *code__may_unwind(const struct code *code, bool *ret)
{
	SCOPED(vec) struct symbol_list mangled = {};
	struct dso *dso = code->dso;
	bool is_library = dso__is_library(dso);

	*ret = dso__section(dso, ".gopclntab") ||
	       (!is_library && dso__section(dso, ".gcc_except_table"));
	if (*ret)
		return NULL;
	TRY(dso__functions_matching(dso, "_[ZR][A-Z0-9]*", &mangled));
	*ret = mangled.len > 0;
	return is_library && !*ret ? code__calls_back(code, ret) : NULL;
}

struct error *body__may_unwind(struct body *body, bool *ret)
{
	*ret = false;
	if (dso__kind(body->image->dso) != DSO_USER)
		return NULL;
	*ret = body->instance && !unit__is_c(body->instance->unit) &&
	       body->instance->unit->language != DW_LANG_Mips_Assembler;
	return *ret ? NULL : code__may_unwind(body->code, ret);
}

struct call_search {
	struct body *callee;
	struct addr_list returns;
	struct error *err;
};

static enum die_step collect_call(Dwarf_Die *die, void *data)
{
	struct call_search *search = data;
	int tag = dwarf_tag(die);
	Dwarf_Attribute attribute;
	struct elf_addr addr;
	Dwarf_Die callee;

	if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site)
		return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
				       tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ?
			       DIE_ENTER :
			       DIE_SKIP;
	if (!dwarf_formref_die(
		    dwarf_attr(die,
			       tag == DW_TAG_call_site ? DW_AT_call_origin : DW_AT_abstract_origin,
			       &attribute),
		    &callee))
		return DIE_SKIP;
	callee = die_origin(&callee);
	if (die_equal(&callee, &search->callee->instance->origin) &&
	    dwarf_formaddr(dwarf_attr(die,
				      tag == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc,
				      &attribute),
			   &addr.v) == 0)
		search->err = vec__push(&search->returns, addr);
	return search->err ? DIE_MATCH : DIE_SKIP;
}

/* Follows the likeliest way on from a call, until the result is used or overwritten. */
static struct error *call__uses_result(struct body *caller, const struct insn *insn, bool *ret)
{
	uint64_t result = REG_BIT(dso__arch(caller->image->dso)->return_reg);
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
				dwarf_hasattr_integrate(&caller->instance->scope.die, DW_AT_type);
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

static struct error *call_search__find_use(struct call_search *search, bool *ret)
{
	struct body *callee = search->callee;

	TRY(die_find_child(&callee->instance->unit->die, collect_call, search, NULL, NULL) ?:
		    search->err);
	vec__for_each(after, &search->returns) {
		struct elf_addr inside = { after->v - 1 };
		const struct insn *call;
		struct body *caller;

		if (*ret || !debuginfo__is_live_code(callee->image->debuginfo, inside))
			continue;
		TRY(image__body_at(callee->image, inside, &caller));
		TRY(body__decode(caller));
		call = code__insn_at(caller->code, inside);
		if (call && call->target.v == callee->entry.v && caller != callee)
			TRY(call__uses_result(caller, call, ret));
	}
	return NULL;
}

struct error *body__keeps_result(struct body *body, bool *ret)
{
	struct call_search search = { .callee = body };
	struct symbol symbol;
	struct error *err;

	TRY(dso__symbol_at(body->image->dso, body->entry, &symbol));
	*ret = !symbol.name ||
	       (!strstr(symbol.name, ".isra.") && !strstr(symbol.name, ".constprop.") &&
		!strstr(symbol.name, ".part."));
	if (body->instance && die_number(&body->instance->scope.die, DW_AT_calling_convention,
					 DW_CC_normal) == DW_CC_nocall)
		*ret = false;
	if (*ret || !body->instance)
		return NULL;
	err = call_search__find_use(&search, ret);
	vec__cleanup(&search.returns);
	return err;
}

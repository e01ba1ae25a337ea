#include "dwarf/location/caller.h"

#include <elf.h>

#include "dwarf/location/machine.h"
#include "value/step.h"

#define MAX_CALL_NODES (EXPR_MAX_NODES / 3)
#define X86_CALL_SIZE 5

struct inquiry {
	const struct moment *moment;
	const struct arch *arch;
	struct passed wanted;
	Dwarf_Die caller;
	const struct expr *return_address;
	const struct expr *answer; /* for the calls so far, at the entry */
	struct error *err;
};

static enum die_step match_parameter(Dwarf_Die *die, void *data)
{
	const struct inquiry *inquiry = data;
	Dwarf_Attribute attribute;
	Dwarf_Die parameter;
	struct reader reader;
	Dwarf_Block block;
	struct opcode op;

	if (inquiry->wanted.die) {
		Dwarf_Die wanted = *inquiry->wanted.die;

		return (dwarf_formref_die(dwarf_attr(die, DW_AT_call_parameter, &attribute),
					  &parameter) ||
			dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute),
					  &parameter)) &&
				       die_origin(&parameter).addr == die_origin(&wanted).addr ?
			       DIE_MATCH :
			       DIE_SKIP;
	}
	if (dwarf_formblock(dwarf_attr(die, DW_AT_location, &attribute), &block) != 0)
		return DIE_SKIP;
	reader = reader__at((struct bytes){ block.data, block.length }, 0);
	return opcode__read(&reader, 4, &op) && op.atom == DW_OP_regx &&
			       op.first == inquiry->wanted.reg && !reader__left(&reader) ?
		       DIE_MATCH :
		       DIE_SKIP;
}

/* *ret is NULL unless it can be computed at the callee's entry. */
static struct error *inquiry__evaluate(struct inquiry *inquiry, Dwarf_Die *parameter,
				       struct elf_addr call, const struct expr **ret)
{
	const struct moment *callee = inquiry->moment;
	struct moment moment = { .instant = { call, LAST_VIEW, LAST_VIEW },
				 callee->frames,
				 callee->arena };
	struct evaluation evaluation = { &moment, callee->body->unit, MAX_EXPRESSION_STEPS,
					 .asks_nobody = true };
	const struct arch *arch = inquiry->arch;
	SCOPED(arena) struct arena scratch = {};
	Dwarf_Attribute attribute;
	struct location location;
	Dwarf_Block block;

	*ret = NULL;
	if (dwarf_formblock(dwarf_attr(parameter, DW_AT_call_value, &attribute), &block) != 0 &&
	    dwarf_formblock(dwarf_attr(parameter, DW_AT_GNU_call_site_value, &attribute), &block) !=
		    0)
		return NULL;
	TRY(instance__new(callee->frames->debuginfo, &inquiry->caller, &scratch, &moment.body));
	location = evaluation__run(&evaluation, (struct bytes){ block.data, block.length });
	TRY(evaluation.err);
	if (!location.expr || expr__contains(location.expr, EXPR_ENTRY) ||
	    expr__inputs(location.expr).regs & ~(arch->callee_saved | REG_BIT(arch->sp)))
		return NULL;
	TRY_ALLOC(*ret = expr__replace(moment.arena, location.expr, arch->sp,
				       expr__add(moment.arena, expr__reg(moment.arena, arch->sp),
						 arch->entry_cfa_offset)));
	return NULL;
}

static struct error *inquiry__consider(struct inquiry *inquiry, Dwarf_Die *call,
				       unsigned int origin, unsigned int return_pc)
{
	const struct moment *moment = inquiry->moment;
	size_t size = inquiry->arch->elf_machine == EM_X86_64 ? X86_CALL_SIZE :
								inquiry->arch->insn_alignment;
	struct arena *arena = moment->arena;
	Dwarf_Die callee, parameter;
	const struct expr *value = NULL;
	Dwarf_Attribute attribute;
	struct elf_addr after;
	struct value address;
	struct bytes code;
	struct insn insn;
	bool found;

	if (!dwarf_formref_die(dwarf_attr(call, origin, &attribute), &callee) ||
	    die_origin(&callee).addr != moment->body->origin.addr ||
	    dwarf_formaddr(dwarf_attr(call, return_pc, &attribute), &after.v))
		return NULL;
	/* It may be a call of another clone, or a jump. */
	TRY(dso__read(moment->frames->dso, (struct elf_addr){ after.v - size }, size, &code));
	if (!inquiry->arch->decode(code, (struct elf_addr){ after.v - size }, &insn) ||
	    insn.flow != FLOW_CALL || insn.target.v != moment->body->entry.v)
		return NULL;
	TRY(die_find_child(call, match_parameter, inquiry, &parameter, &found));
	if (found)
		TRY(inquiry__evaluate(inquiry, &parameter, insn.addr, &value));
	TRY(moment__address(moment, after, &address));
	if (value && address.expr && inquiry->answer->nr_nodes + value->nr_nodes < MAX_CALL_NODES)
		TRY_ALLOC(inquiry->answer = expr__cond(
				  arena,
				  expr__arith(arena, OP_EQ, inquiry->return_address, address.expr),
				  value, inquiry->answer));
	return NULL;
}

static enum die_step visit_call(Dwarf_Die *die, void *data)
{
	struct inquiry *inquiry = data;

	switch (dwarf_tag(die)) {
	case DW_TAG_call_site:
		inquiry->err =
			inquiry__consider(inquiry, die, DW_AT_call_origin, DW_AT_call_return_pc);
		break;
	case DW_TAG_GNU_call_site:
		inquiry->err = inquiry__consider(inquiry, die, DW_AT_abstract_origin, DW_AT_low_pc);
		break;
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
		return DIE_ENTER;
	default:
		break;
	}
	return inquiry->err ? DIE_MATCH : DIE_SKIP;
}

static enum die_step visit_function(Dwarf_Die *die, void *data)
{
	struct inquiry *inquiry = data;

	if (dwarf_tag(die) == DW_TAG_namespace)
		return DIE_ENTER;
	if (dwarf_tag(die) != DW_TAG_subprogram)
		return DIE_SKIP;
	inquiry->caller = *die;
	inquiry->err = die_find_child(die, visit_call, inquiry, NULL, NULL) ?: inquiry->err;
	return inquiry->err ? DIE_MATCH : DIE_SKIP;
}

/* After a tail call, the function may be entered again under the same return address. */
static bool code__is_entered_once_per_call(const struct code *code)
{
	array__for_each(block, code->blocks, code->nr_blocks) {
		if (block->exit == EXIT_TAIL_CALL || block->exit == EXIT_UNKNOWN)
			return false;
	}
	return !code->blocks[code->entry_block].nr_preds;
}

struct error *moment__ask_callers(const struct moment *moment, struct passed wanted,
				  struct value *ret)
{
	const struct arch *arch = dso__arch(moment->frames->dso);
	struct inquiry inquiry = { moment, arch, .wanted = wanted };
	struct arena *arena = moment->arena;

	*ret = (struct value){ .reason = UNAVAIL_CALLER_ONLY };
	if (!moment->body || !moment->code || !code__is_entered_once_per_call(moment->code))
		return NULL;
	TRY_ALLOC(inquiry.answer = expr__fail(arena, UNAVAIL_CALLER_ONLY));
	TRY_ALLOC(inquiry.return_address = arch->elf_machine == EM_X86_64 ?
						   expr__load(arena, expr__reg(arena, arch->sp),
							      sizeof(uint64_t), false) :
						   expr__reg(arena, arch->link_reg));
	TRY(die_find_child(&moment->body->unit->die, visit_function, &inquiry, NULL, NULL) ?:
		    inquiry.err);
	if (inquiry.answer->kind != EXPR_FAIL)
		TRY_ALLOC(ret->expr = moment__is_at_entry(moment) ?
					      inquiry.answer :
					      expr__entry(arena, inquiry.answer));
	return NULL;
}

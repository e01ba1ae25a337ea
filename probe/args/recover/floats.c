/*
 * No probe can read a vector register. But a float often has a copy: where it was loaded from, or
 * where it has been stored. This goes back along the only way to the probe to find one.
 */
#include "dwarf/location/caller.h"
#include "flow/loops.h"
#include "probe/args/recover/internal.h"
#include "value/step.h"

#define MAX_STEPS 128

struct float_search {
	const struct moment *moment;
	const struct arch *arch;
	uint32_t size;
	unsigned int reg;	   /* that holds it at the step in hand */
	struct insn_effects since; /* of the instructions from there to the probe */
};

static const struct insn *code__only_predecessor(const struct code *code, const struct insn *insn)
{
	const struct block *block = code__block_of(code, insn);

	if (insn != block__first(code, block))
		return insn - 1;
	if (block->nr_preds != 1 || block == &code->blocks[code->entry_block] || code->incomplete)
		return NULL;
	return block__last(code, &code->blocks[block->preds->block]);
}

/* *ret stays NULL unless @copy is as it was, and can be read. */
static struct error *float_search__try(const struct float_search *search,
				       const struct operand *copy, const struct expr **ret)
{
	struct arena *arena = search->moment->arena;
	const struct expr *value;
	struct value address = {};

	if (copy->kind == OPERAND_REG && arch__reg(search->arch, copy->reg)) {
		value = expr__reg(arena, copy->reg);
	} else if (copy->kind == OPERAND_MEMORY && !search->since.writes_memory) {
		if (copy->reg != NO_REG)
			TRY_ALLOC(address.expr = operand__address(copy, arena));
		else if (copy->index == NO_REG)
			TRY(moment__address(search->moment, (struct elf_addr){ copy->value },
					    &address));
		if (!address.expr)
			return NULL;
		value = expr__load(arena, address.expr, search->size, false);
	} else {
		return NULL;
	}
	TRY_ALLOC(value);
	if (!(expr__inputs(value).regs & search->since.regs_written))
		*ret = value;
	return NULL;
}

static bool operand__is_register(const struct operand *operand, unsigned int reg)
{
	return operand->kind == OPERAND_REG && operand->reg == reg;
}

/* Goes back over @insn. *@is_lost says that it computes the float. */
static struct error *float_search__step(struct float_search *search, const struct insn *insn,
					bool *is_lost, const struct expr **ret)
{
	const struct code *code = search->moment->code;
	struct float_effects floats;
	struct insn_effects effects;
	struct bytes bytes;
	bool is_whole;

	TRY(code__effects(code, insn, &effects) ?:
		    dso__read(code->dso, insn->addr, insn->size, &bytes));
	*is_lost = !search->arch->float_effects(bytes, insn->addr, &floats);
	if (*is_lost)
		return NULL;
	is_whole = floats.to.size >= search->size && floats.from.size >= search->size;
	if (is_whole && operand__is_register(&floats.from, search->reg))
		TRY(float_search__try(search, &floats.to, ret));
	search->since.regs_written |= effects.regs_written;
	search->since.writes_memory |= effects.writes_memory;
	if (!(floats.written & REG_BIT(search->reg - search->arch->first_vector_reg)))
		return NULL;
	*is_lost = !is_whole || floats.from.kind != OPERAND_REG ||
		   arch__reg(search->arch, floats.from.reg);
	if (!is_whole || !operand__is_register(&floats.to, search->reg)) {
		*is_lost = true;
		return NULL;
	}
	search->reg = floats.from.reg;
	return float_search__try(search, &floats.from, ret);
}

struct error *code__find_float(const struct moment *moment, const struct insn *insn, uint32_t size,
			       struct location *location)
{
	const struct code *code = moment->code;
	struct float_search search = { moment, dso__arch(code->dso), size,
				       .reg = location->vector_reg };
	enum found_by found_by = FOUND_BY_DATA_FLOW;
	struct value value = {};
	bool is_lost = search.reg - search.arch->first_vector_reg >= search.arch->nr_vector_regs;

	for (size_t i = 0; i < MAX_STEPS && !is_lost && !value.expr; i++) {
		if (insn->addr.v == code->entry.v) {
			found_by = FOUND_AT_CALL_SITE;
			TRY(moment__ask_callers(moment, (struct passed){ NULL, search.reg },
						&value));
			break;
		}
		insn = code__only_predecessor(code, insn);
		if (!insn)
			break;
		TRY(float_search__step(&search, insn, &is_lost, &value.expr));
	}
	if (value.expr)
		*location = (struct location){ .kind = LOC_VALUE,
					       .expr = value.expr,
					       .found_by = found_by };
	return NULL;
}

#include "probe/args/prologue.h"

#include <elf.h>

/* No calling convention spreads a parameter over more registers. */
#define MAX_STORES 8

struct slot_store {
	uint64_t offset;
	uint32_t size;
	const struct insn *insn;
	bool has_source; /* the register below holds the value already */
	unsigned int source;
};

struct slot {
	struct body *body;
	struct moment moment;
	struct variable *variable;
	const struct insn *now;
	uint64_t size;
	bool is_indirect; /* it holds the variable's address */
	struct slot_store stores[MAX_STORES];
	size_t nr_stores;
};

/* The slot's address as the instruction @insn would spell it; NULL if it is no plain slot there. */
static struct error *slot__address(struct slot *slot, const struct insn *insn,
				   const struct expr **base, int64_t *offset)
{
	struct location location;

	*base = NULL;
	slot->moment.instant = (struct instant){ insn->addr, 0, 0 };
	TRY(moment__locate(&slot->moment, &slot->variable->die, &location));
	if (location.kind != LOC_MEMORY)
		return NULL;
	*base = expr__split_offset(location.expr, offset);
	if (location.expr->kind == EXPR_LOAD) {
		*base = location.expr->load.base;
		*offset = location.expr->load.offset;
		slot->is_indirect = true;
		slot->size = sizeof(uint64_t);
	}
	if ((*base)->kind != EXPR_REG)
		*base = NULL;
	return NULL;
}

static uint64_t slot__bytes_stored(const struct slot *slot)
{
	uint64_t bytes = 0;

	array__for_each(store, slot->stores, slot->nr_stores)
		bytes += store->size;
	return bytes;
}

/* The slot lies at @offset from the store's base. The registers in @changed are overwritten. */
static void slot__add_stores(struct slot *slot, const struct insn *insn,
			     const struct insn_effects *effects, int64_t offset, uint64_t changed)
{
	unsigned int sources[] = { effects->store.reg, effects->store.second_reg };
	uint32_t count = effects->store.is_pair ? 2 : 1, size = effects->store.size / count;
	uint64_t at = (uint64_t)effects->store.offset - offset;

	for (uint32_t i = 0; i < count && slot->nr_stores < MAX_STORES; i++, at += size) {
		if (at < slot->size)
			slot->stores[slot->nr_stores++] = (struct slot_store){
				.offset = at,
				.size = size,
				.insn = insn,
				.has_source =
					effects->store.from_reg && !(changed & REG_BIT(sources[i])),
				.source = sources[i],
			};
	}
}

static struct error *slot__find_stores(struct slot *slot)
{
	const struct code *code = slot->body->code;
	const struct block *block = &code->blocks[code->entry_block];
	uint64_t changed = 0;

	array__for_each(insn, block__first(code, block), block->nr_insns) {
		struct insn_effects effects;
		const struct expr *base = NULL;
		int64_t offset = 0;

		if (slot->nr_stores == MAX_STORES || slot__bytes_stored(slot) >= slot->size)
			break;
		/* Once statements have run, a store is an assignment. */
		if (slot->nr_stores && !slot->body->has_statement_rows &&
		    insn->addr.v >= slot->body->prologue_end.v)
			break;
		TRY(code__effects(code, insn, &effects));
		if (effects.store.known && !(effects.regs_written & REG_BIT(effects.store.base)))
			TRY(slot__address(slot, insn, &base, &offset));
		if (base && base->reg == effects.store.base)
			slot__add_stores(slot, insn, &effects, offset, changed);
		if (insn >= slot->now)
			changed |= effects.regs_written;
	}
	return NULL;
}

static int compare_stores(const void *a, const void *b)
{
	return COMPARE(((const struct slot_store *)a)->offset,
		       ((const struct slot_store *)b)->offset);
}

/* Puts the variable together from what has been stored already and what is about to be. */
static struct error *slot__assemble(struct slot *slot, struct location *location)
{
	struct arena *arena = slot->moment.arena;
	struct location_piece *pieces = arena__array(arena, struct location_piece, 2 * MAX_STORES),
			      *next = pieces;
	uint64_t end = 0;

	TRY_ALLOC(pieces);
	qsort(slot->stores, slot->nr_stores, sizeof(*slot->stores), compare_stores);
	array__for_each(store, slot->stores, slot->nr_stores) {
		if (store->offset < end)
			continue;
		if (store->offset > end)
			*next++ = (struct location_piece){ location__missing(UNAVAIL_NO_FRAME), 0,
							   (store->offset - end) * 8 };
		*next = (struct location_piece){ location__missing(UNAVAIL_NO_FRAME), 0,
						 store->size * UINT64_C(8) };
		if (store->insn < slot->now) {
			next->location = *location;
			next->bit_offset = store->offset * 8;
		} else if (store->has_source) {
			next->location.kind = LOC_VALUE;
			TRY_ALLOC(next->location.expr = expr__reg(arena, store->source));
		}
		end = store->offset + next++->bits / 8;
	}
	*location = (struct location){ .kind = LOC_PIECES,
				       .pieces = pieces,
				       .nr_pieces = next - pieces };
	if (slot->is_indirect) {
		*location = pieces->location;
		location->kind = location->kind == LOC_VALUE ? LOC_MEMORY : location->kind;
	}
	return NULL;
}

/* Whether the parameter lies in the caller's frame, above the return address. */
static struct error *slot__is_callers(struct slot *slot, const struct location *location, bool *ret)
{
	int64_t offset, cfa_offset;
	const struct expr *base = expr__split_offset(location->expr, &offset), *cfa_base;
	struct value cfa;

	TRY(moment__cfa(&slot->moment, &cfa));
	*ret = false;
	if (!cfa.expr)
		return NULL;
	/* In a realigned frame the CFA is itself a load. Any other load is of a passed address. */
	cfa_base = expr__split_offset(cfa.expr, &cfa_offset);
	if (location->expr->kind == EXPR_LOAD && !expr__equal(base, cfa_base)) {
		base = location->expr->load.base;
		offset = location->expr->load.offset;
	}
	*ret = expr__equal(base, cfa_base) && offset >= cfa_offset;
	return NULL;
}

/* C++ passes the address of an object that has a copy constructor, and that needs no slot. */
static bool location__is_passed_by_address(const struct location *location, const struct arch *arch)
{
	array__for_each(reg, arch->arg_regs, arch->nr_arg_regs) {
		if (location->expr->kind == EXPR_REG && location->expr->reg == *reg)
			return true;
	}
	return false;
}

static struct error *slot__locate_parameter(struct slot *slot, struct location *location)
{
	struct body *body = slot->body;
	bool in_prologue = slot->now->addr.v < body->prologue_end.v, is_callers;

	if (!body->has_statement_rows && !in_prologue && unit__is_c(body->instance->unit))
		return NULL;
	if (location__is_passed_by_address(location, dso__arch(body->image->dso)))
		return NULL;
	TRY(slot__is_callers(slot, location, &is_callers));
	if (is_callers && !(in_prologue && instance__has(body->instance, TRAIT_REGISTER_BASE)))
		return NULL;
	TRY(slot__find_stores(slot));
	if (slot->nr_stores && slot->stores[slot->nr_stores - 1].insn >= slot->now)
		return slot__assemble(slot, location);
	if (!slot->nr_stores &&
	    (in_prologue || slot->now->addr.v == body->entry.v || body->has_statement_rows))
		*location = location__missing(UNAVAIL_NO_FRAME);
	return NULL;
}

static struct error *body__in_epilogue(struct body *body, const struct insn *now, bool *ret)
{
	const struct arch *arch = dso__arch(body->image->dso);
	const struct block *block = code__block_of(body->code, now);
	/* arm64 has no pop, and so restores the frame pointer without moving the stack. */
	uint64_t bases =
		REG_BIT(arch->sp) | (arch->elf_machine == EM_AARCH64 ? REG_BIT(arch->fp) : 0);

	*ret = false;
	if (block->exit != EXIT_RETURN && block->exit != EXIT_TAIL_CALL)
		return NULL;
	for (const struct insn *insn = now; insn < block__last(body->code, block); insn++) {
		if (insn->flow != FLOW_NEXT)
			return NULL;
	}
	for (const struct insn *insn = now; insn-- > block__first(body->code, block) &&
					    insn->flow == FLOW_NEXT &&
					    insn->addr.v >= body->prologue_end.v && !*ret;) {
		struct insn_effects effects;

		TRY(code__effects(body->code, insn, &effects));
		*ret = effects.regs_written & bases;
	}
	return NULL;
}

struct error *prologue__locate(struct body *body, const struct moment *moment,
			       struct variable *variable, uint64_t size, struct location *ret)
{
	struct slot slot = { body, *moment,	  variable, body__insn(body, moment->instant.addr),
			     size, .nr_stores = 0 };
	bool is_gone = false;

	TRY(moment__locate(moment, &variable->die, ret));
	if (ret->kind != LOC_MEMORY || !slot.now || variable__has_location_list(variable) ||
	    !expr__contains(ret->expr, EXPR_REG))
		return NULL;
	TRY(body__read_lines(body));
	if (instance__has(body->instance, TRAIT_REGISTER_BASE))
		TRY(body__in_epilogue(body, slot.now, &is_gone));
	if (!is_gone && variable->kind == VARIABLE_PARAMETER &&
	    slot.now->block == body->code->entry_block)
		return slot__locate_parameter(&slot, ret);
	if (is_gone || (moment->instant.addr.v >= body->entry.v &&
			moment->instant.addr.v < body->prologue_end.v))
		*ret = location__missing(UNAVAIL_NO_FRAME);
	return NULL;
}

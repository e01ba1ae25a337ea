#include "probe/args/check/stores.h"

#include "value/step.h"

/* A variable that moves leaves its slot to another, whose store is then no assignment. */
enum slot_use {
	SLOT_FIXED,
	SLOT_HELD,  /* it moves, and has been where it is for a while */
	SLOT_FRESH, /* it has just moved */
};

struct settling {
	const struct vicinity *vicinity;
	const struct hashmap *settled;
	enum slot_use slot;
	struct arena *arena;
	struct error *err;
	bool is_lost;
};

static bool arch__is_frame_base(const struct arch *arch, const struct expr *expr)
{
	return expr->kind == EXPR_REG && (expr->reg == arch->sp || expr->reg == arch->fp);
}

/* What the load is to give: itself, or what an earlier line has yet to store there. */
static const struct expr *settling__load(const struct expr *load, void *data)
{
	struct settling *settling = data;
	const struct vicinity *vicinity = settling->vicinity;
	const struct replay *replay = &vicinity->replay;
	const struct expr *settled = load;
	size_t pending = SIZE_MAX;
	bool needs_update, is_moving;
	struct sample addr;

	if (load->kind != EXPR_LOAD || settling->err ||
	    hashmap__get(settling->settled, (uintptr_t)load))
		return load;
	is_moving = settling->slot != SLOT_FIXED &&
		    arch__is_frame_base(dso__arch(replay->code->dso), load->load.base);
	needs_update = is_moving && settling->slot == SLOT_HELD;
	addr = replay__evaluate(replay, vicinity->here, load->load.base);
	array__for_each(number, addr.in, NR_TRIALS)
		*number += load->load.offset;
	for (size_t i = vicinity->joined; i < vicinity->len; i++) {
		const struct replay_step *step = &replay->steps.items[i];

		if (!replay_store__overlaps(&step->store, addr, load->load.size))
			continue;
		if (i < vicinity->here && is_moving)
			needs_update = true;
		else if (i < vicinity->here)
			settling->is_lost |= vicinity->steps[i].order == ORDER_LATER;
		else if (vicinity->steps[i].order == ORDER_EARLIER &&
			 (!needs_update || step->updates_memory))
			pending = i;
	}
	if (pending != SIZE_MAX) {
		const struct replay_store *store = &replay->steps.items[pending].store;

		settled = NULL;
		if (store->from && store->size == load->load.size &&
		    sample__equal(store->addr, addr, sizeof(uint64_t)))
			settled =
				expr__bits(settling->arena, store->from, 0, store->size * 8, false);
		if (settled)
			settling->err =
				vicinity__bring_back(vicinity, pending, &settled, settling->arena);
		settling->is_lost |= !settled;
	}
	return settled ?: load;
}

static struct error *vicinity__slot_use(const struct vicinity *vicinity, struct moment moment,
					struct variable *variable, enum slot_use *ret)
{
	struct location before;

	*ret = SLOT_FIXED;
	if (!variable || !variable__has_location_list(variable))
		return NULL;
	moment.instant =
		(struct instant){ vicinity->replay.steps.items[vicinity->joined].insn->addr, 0, 0 };
	TRY(moment__locate(&moment, &variable->die, &before));
	*ret = before.kind == LOC_MISSING || (before.expr && before.expr->kind == EXPR_CONST) ?
		       SLOT_FRESH :
		       SLOT_HELD;
	return NULL;
}

static struct error *expr__list_loads(const struct expr *expr, struct hashmap *loads)
{
	const struct expr *operand;

	for (size_t i = 0;
	     !hashmap__get(loads, (uintptr_t)expr) && (operand = expr__operand(expr, i)); i++)
		TRY(expr__list_loads(operand, loads));
	return expr->kind == EXPR_LOAD ? hashmap__set(loads, (uintptr_t)expr, loads) : NULL;
}

struct error *vicinity__settle_loads(const struct vicinity *vicinity, const struct moment *moment,
				     struct variable *variable, struct hashmap *settled,
				     struct value *value)
{
	struct arena *arena = moment->arena;
	struct settling settling = { .vicinity = vicinity, .arena = arena, .settled = settled };

	TRY(vicinity__slot_use(vicinity, *moment, variable, &settling.slot));
	value->expr = expr__rewrite(arena, value->expr, settling__load, &settling);
	TRY(settling.err);
	TRY_ALLOC(value->expr);
	if (settling.is_lost)
		*value = (struct value){ .reason = UNAVAIL_REORDERED };
	return value->expr ? expr__list_loads(value->expr, settled) : NULL;
}

struct slot_search {
	struct body *body;
	struct variable *variable;
	uint32_t size;
	bool has_frame_pointer;
	struct arena arena;
};

static void slot_search__cleanup(struct slot_search *search)
{
	arena__cleanup(&search->arena);
}

/*
 * The address in the frame that an instruction stores to or computes, and how far that may reach.
 */
static const struct expr *operation__frame_target(const struct operation *op, struct arena *arena,
						  uint32_t *size)
{
	*size = op->effects.store.size;
	if (op->effects.store.known)
		return expr__add(arena, expr__reg(arena, op->effects.store.base),
				 op->effects.store.offset);
	*size = 1;
	return op->result.kind == OPERAND_REG ? operation__result(op, arena) : NULL;
}

static struct error *slot_search__touches(struct slot_search *search, const struct insn *insn,
					  bool *ret)
{
	const struct arch *arch = dso__arch(search->body->image->dso);
	const struct expr *target, *base;
	int64_t offset, slot_offset;
	struct location location;
	struct moment moment;
	struct operation op;
	uint32_t size;

	TRY(code__operation(search->body->code, insn, &op));
	if (op.effects.regs_written & REG_BIT(arch->sp) ||
	    (search->has_frame_pointer && op.effects.regs_written & REG_BIT(arch->fp)))
		return NULL;
	target = operation__frame_target(&op, &search->arena, &size);
	base = target ? expr__split_offset(target, &offset) : NULL;
	if (!base || !arch__is_frame_base(arch, base) ||
	    (base->reg == arch->fp && !search->has_frame_pointer))
		return NULL;
	moment = body__moment(search->body, (struct instant){ insn->addr, 0, 0 }, &search->arena);
	TRY(moment__locate(&moment, &search->variable->die, &location));
	*ret = location.kind != LOC_MEMORY ||
	       !expr__equal(base, expr__split_offset(location.expr, &slot_offset)) ||
	       (offset < slot_offset + search->size && slot_offset < offset + size);
	return NULL;
}

/* Elsewhere its register is one like any other. */
static struct error *code__has_frame_pointer(const struct code *code, bool *ret)
{
	const struct arch *arch = dso__arch(code->dso);

	for (size_t i = 0; i < code->nr_insns && !*ret; i++) {
		struct operation op;

		TRY(code__operation(code, &code->insns[i], &op));
		*ret = op.result.kind == OPERAND_REG && op.result.reg == arch->fp &&
		       op.left.kind == OPERAND_REG && op.left.reg == arch->sp;
	}
	return NULL;
}

/* For each block, the first instruction before which the slot may have been set, or UINT32_MAX. */
static struct error *slot_search__run(struct slot_search *search, uint32_t *first_set)
{
	const struct code *code = search->body->code;
	SCOPED(heap) bool *follows = calloc(code->nr_blocks, sizeof(*follows));

	TRY_ALLOC(follows);
	TRY(code__has_frame_pointer(code, &search->has_frame_pointer));
	for (uint32_t number = 0; number < code->nr_blocks; number++) {
		const struct block *block = &code->blocks[number];
		bool is_set = follows[number];
		uint32_t next = block->first;

		while (!is_set && next < block->first + block->nr_insns)
			TRY(slot_search__touches(search, &code->insns[next++], &is_set));
		first_set[number] = is_set ? next : UINT32_MAX;
		array__for_each(edge, block->succs, is_set ? block->nr_succs : 0)
			TRY(code__flood(code, edge->block, false, follows));
	}
	for (uint32_t number = 0; number < code->nr_blocks; number++)
		first_set[number] = follows[number] ? 0 : first_set[number];
	return NULL;
}

struct error *place__may_have_set(const struct place *place, struct variable *variable,
				  uint32_t size, bool *ret)
{
	SCOPED(slot_search) struct slot_search search = { place->body, variable, size, false, {} };
	uint64_t key = hash_bytes((uint64_t[]){ (uintptr_t)variable->die.addr, size },
				  2 * sizeof(uint64_t));
	uint32_t *first_set = hashmap__get(&place->body->slots, key);
	const struct code *code = place->body->code;

	*ret = code->incomplete || !code__block_of(code, place->insn)->reachable;
	if (*ret)
		return NULL;
	if (!first_set) {
		TRY_ALLOC(first_set = arena__array(&place->body->image->arena, uint32_t,
						   code->nr_blocks));
		TRY(slot_search__run(&search, first_set));
		TRY(hashmap__set(&place->body->slots, key, first_set));
	}
	*ret = first_set[place->insn->block] <= place->insn - code->insns;
	return NULL;
}

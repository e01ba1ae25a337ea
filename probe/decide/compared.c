/* The values that a test looked at, under the names that the source has for them. */
#include "probe/args/holders.h"
#include "probe/decide/internal.h"

/* How many instructions are gone back from the test, and how many values are shown. */
#define MAX_DEPTH 6
#define MAX_VALUES 6

struct namer {
	const struct rerun *rerun;
	const struct instance *frame;
	struct arena *arena;
	struct string_list *names;
	VEC(struct compared_value) values;
};

struct named {
	const char *name; /* NULL if there is none */
	struct type *type;
	int64_t offset; /* of the object, from what the instruction reads */
};

static void namer__cleanup(struct namer *namer)
{
	vec__cleanup(&namer->values);
}

uint32_t rerun__comparison_of(const struct rerun *rerun, uint32_t time)
{
	const struct executed *test = rerun__at(rerun, time);
	bool is_on_flags = !test->meaning->is_conditional ||
			   test->meaning->selection.test.reg == rerun->arch->flags;

	return test->tested && is_on_flags && test->tested->kind == DATUM_COMPUTED ?
		       test->tested->time :
		       time;
}

struct datum *rerun__tested_result(const struct rerun *rerun, uint32_t time)
{
	const struct executed *comparison = rerun__at(rerun, rerun__comparison_of(rerun, time));

	array__for_each(use, comparison->uses,
			comparison->meaning->calls ? 0 : ARRAY_SIZE(comparison->uses)) {
		if (use->datum && datum__original(use->datum)->kind == DATUM_RESULT)
			return datum__original(use->datum);
	}
	return NULL;
}

static struct error *namer__holders(const struct namer *namer, uint32_t time,
				    const struct holder_list **ret)
{
	const struct insn *insn = rerun__at(namer->rerun, time)->insn;
	struct decider *decider = namer->rerun->decider;
	SCOPED(vec) struct holder_list found = {};
	struct holder_list *kept = hashmap__get(&decider->holders, (uintptr_t)insn);

	if (!kept) {
		TRY(body__list_holders(rerun__step_at(namer->rerun, time)->copy->body, insn,
				       &found));
		TRY_ALLOC(kept = arena__new(&decider->arena, struct holder_list));
		TRY_ALLOC(kept->items = arena__copy_vec(&decider->arena, &found));
		kept->len = found.len;
		TRY(hashmap__set(&decider->holders, (uintptr_t)insn, kept));
	}
	*ret = kept;
	return NULL;
}

/* Narrows @named down to the member that holds the @size bytes at @offset, or to nothing. */
static struct error *namer__find_member(struct namer *namer, struct named *named, const char *sign,
					uint64_t offset, uint8_t size)
{
	const struct type_member *found = NULL;

	TRY(type__fill(named->type));
	if (named->type->kind != TYPE_RECORD) {
		named->offset = -(int64_t)offset;
		if (offset + size > named->type->size || named->type->kind == TYPE_ARRAY)
			named->name = NULL;
		else if (*sign == '-')
			TRY_ALLOC(named->name = arena__printf(namer->arena, "*%s", named->name));
		return NULL;
	}
	array__for_each(member, named->type->members, named->type->nr_members) {
		if (offset - member->bit_offset / 8 >= member->type->size || member->is_virtual)
			continue;
		/* In a union or among bitfields, the address does not tell which is meant. */
		if (found || member->bit_size) {
			found = NULL;
			break;
		}
		found = member;
	}
	if (!found) {
		named->name = NULL;
		return NULL;
	}
	if (found->name)
		TRY_ALLOC(named->name = arena__printf(namer->arena, "%s%s%s", named->name, sign,
						      found->name));
	named->type = found->type;
	return namer__find_member(namer, named, found->name ? "." : sign,
				  offset - found->bit_offset / 8, size);
}

static bool holder__is_read_by(const struct holder *holder, const struct operand *operand)
{
	if (holder->reg != operand->reg ||
	    holder->is_in_memory != (operand->kind == OPERAND_MEMORY))
		return false;
	return !holder->is_in_memory ||
	       (operand->index == NO_REG && operand->value - holder->offset < holder->type->size);
}

static struct error *namer__find_variable(struct namer *namer, uint32_t time,
					  const struct operand *operand, struct named *ret)
{
	const struct holder_list *holders;
	const struct holder *best = NULL;

	*ret = (struct named){};
	TRY(namer__holders(namer, time, &holders));
	vec__for_each(holder, holders) {
		if (holder__is_read_by(holder, operand) &&
		    (!best || (best->instance != namer->frame && holder->instance == namer->frame)))
			best = holder;
	}
	if (!best)
		return NULL;
	*ret = (struct named){ best->name, best->type, 0 };
	return best->is_in_memory ?
		       namer__find_member(namer, ret, ".", operand->value - best->offset,
					  operand->size) :
		       NULL;
}

static struct error *namer__name(struct namer *namer, uint32_t time, const struct use *use,
				 unsigned int depth, struct named *ret);

/* A copy has the name of its source. */
static struct error *namer__name_copy(struct namer *namer, const struct datum *datum,
				      unsigned int depth, struct named *ret)
{
	while (datum->kind == DATUM_KEPT && datum__source(datum))
		datum = datum->from;
	if (datum->kind != DATUM_COPY ||
	    rerun__at(namer->rerun, datum->time)->uses[0].datum != datum->from)
		return NULL;
	return namer__name(namer, datum->time, rerun__at(namer->rerun, datum->time)->uses,
			   depth + 1, ret);
}

static struct error *namer__name(struct namer *namer, uint32_t time, const struct use *use,
				 unsigned int depth, struct named *ret)
{
	const struct operand *operand = &use->operand;
	struct use base = { { OPERAND_REG, sizeof(uint64_t), .reg = operand->reg },
			    use->base,
			    NULL };

	*ret = (struct named){};
	if (!use->datum || operand->kind == OPERAND_CONST || depth > MAX_DEPTH)
		return NULL;
	TRY(namer__find_variable(namer, time, operand, ret));
	if (ret->name)
		return NULL;
	if (operand->kind == OPERAND_REG)
		return namer__name_copy(namer, use->datum, depth, ret);
	if (operand->index == NO_REG)
		TRY(namer__name(namer, time, &base, depth + 1, ret));
	if (ret->name)
		TRY(type__fill(ret->type));
	if (!ret->name || ret->type->kind != TYPE_POINTER || !ret->type->target) {
		ret->name = NULL;
		return NULL;
	}
	ret->type = ret->type->target;
	return namer__find_member(namer, ret, "->", operand->value, operand->size);
}

/* The number of an object of which the instruction may have read only a part. */
static bool namer__number(const struct namer *namer, uint32_t time, const struct use *use,
			  const struct named *named, uint64_t *ret)
{
	const struct trail_step *step = rerun__step_at(namer->rerun, time);
	const struct peek *peek = &step->copy->peeks[step->node];
	const struct datum *datum = use->datum;
	uint64_t size = named->type->size;

	if (use->operand.kind == OPERAND_MEMORY &&
	    peek->insn == rerun__at(namer->rerun, time)->insn && step->has_peeked &&
	    named->offset >= peek->offset &&
	    named->offset + (int64_t)size <= peek->offset + peek->size) {
		*ret = low_bits(step->peeked >> (named->offset - peek->offset) * 8, size * 8);
		return true;
	}
	while (!datum->is_seen && datum->kind != DATUM_KEPT && datum->size >= size &&
	       !datum->writer && datum__source(datum))
		datum = datum->from;
	*ret = low_bits(datum->number, size * 8);
	return datum->is_seen && datum->known >= size && !named->offset &&
	       (use->operand.kind == OPERAND_REG || use->operand.size >= size);
}

static struct error *namer__add(struct namer *namer, const struct named *named, uint64_t number)
{
	vec__for_each(value, &namer->values) {
		if (!strcmp(value->name, named->name))
			return NULL;
	}
	if (namer->values.len == MAX_VALUES || !type__is_plain_number(named->type))
		return NULL;
	TRY(type__fill(named->type));
	return vec__push(
		&namer->values,
		(struct compared_value){ named->name, type__plain_style(named->type), number });
}

/* Takes the named values that went into the instruction at @time, through any that have no name. */
static struct error *namer__collect(struct namer *namer, uint32_t time, unsigned int depth)
{
	const struct executed *executed = rerun__at(namer->rerun, time);

	if (depth > MAX_DEPTH || executed->meaning->calls)
		return NULL;
	if (depth && executed->meaning->selects)
		return namer__collect(namer, rerun__comparison_of(namer->rerun, time), depth + 1);
	array__for_each(use, executed->uses, ARRAY_SIZE(executed->uses)) {
		const struct datum *datum = use->datum;
		struct named named = {};
		uint64_t number;

		if (!datum || use->operand.kind == OPERAND_CONST)
			continue;
		TRY(use->operand.kind == OPERAND_REG ?
			    namer__find_variable(namer, time, &use->operand, &named) :
			    namer__name(namer, time, use, 0, &named));
		while (datum->kind == DATUM_KEPT && datum__source(datum))
			datum = datum->from;
		if (datum->kind == DATUM_LOADED)
			datum = datum__source(datum) ?: datum;
		if (named.name)
			TRY(vec__push(namer->names, named.name));
		if (named.name && namer__number(namer, time, use, &named, &number))
			TRY(namer__add(namer, &named, number));
		else if (datum->kind == DATUM_COPY || datum->kind == DATUM_SELECTED ||
			 datum->kind == DATUM_COMPUTED)
			TRY(namer__collect(namer, datum->time, depth + 1));
	}
	return NULL;
}

static void decision__take_operands(struct decision *decision, const struct executed *comparison)
{
	const struct action *action = comparison->meaning->actions;
	const struct use *uses = comparison->uses;
	unsigned int size = action->left.size;

	if (!comparison->meaning->nr_actions ||
	    (action->kind != OPERATION_COMPARE && action->kind != OPERATION_TEST))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(decision->operands); i++) {
		if (!uses[i].datum || !uses[i].datum->is_seen || uses[i].datum->known < size)
			return;
		decision->operands[i] = size < sizeof(int) ?
						(int64_t)low_bits(uses[i].datum->number, size * 8) :
						sign_extend(uses[i].datum->number, size * 8);
	}
	if (action->kind == OPERATION_TEST) {
		decision->operands[0] &= decision->operands[1];
		decision->operands[1] = 0;
	}
	decision->has_operands = true;
}

struct error *rerun__describe_test(const struct rerun *rerun, uint32_t time,
				   const struct instance *frame, struct arena *arena,
				   struct decision *decision, struct string_list *names)
{
	SCOPED(namer) struct namer namer = { rerun, frame, arena, .names = names };

	time = rerun__comparison_of(rerun, time);
	decision__take_operands(decision, rerun__at(rerun, time));
	TRY(namer__collect(&namer, time, 0));
	TRY_ALLOC(decision->values = arena__copy_vec(arena, &namer.values));
	decision->nr_values = namer.values.len;
	return NULL;
}

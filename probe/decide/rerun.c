/*
 * Runs the instructions of a trail again, to learn where each value came from. Numbers are worked
 * out where they can be, and each probe's registers fill in the others. A number that is not what
 * its supposed source had breaks the link, so a wrong guess about a callee or memory gives no
 * answer rather than a wrong one.
 */
#include "probe/decide/internal.h"

/* How far above a pointer that it was given a callee is expected to write. */
#define OBJECT_REACH 256

struct store {
	struct datum *datum;
	uint8_t size;
	const struct store *earlier;
};

void rerun__cleanup(struct rerun *rerun)
{
	vec__cleanup(&rerun->executed);
	vec__cleanup(&rerun->calls);
	hashmap__cleanup(&rerun->stores);
	arena__cleanup(&rerun->arena);
}

static uint32_t rerun__now(const struct rerun *rerun)
{
	return rerun->executed.len - 1;
}

static struct error *rerun__make(struct rerun *rerun, struct datum datum, struct datum **ret)
{
	datum.time = rerun__now(rerun);
	TRY_ALLOC(*ret = arena__copy(&rerun->arena, &datum, 1, sizeof(datum)));
	return NULL;
}

static bool datum__agrees(const struct datum *datum, uint64_t number, unsigned int size)
{
	return same_low_bytes(datum->number, number, MIN(size, datum->known));
}

struct datum *datum__source(const struct datum *datum)
{
	const struct datum *from = datum->from;

	if (datum->kind == DATUM_COPY)
		return datum->from;
	if ((datum->kind != DATUM_KEPT && datum->kind != DATUM_LOADED) || !from ||
	    !datum__agrees(from, datum->number, MIN(datum->size, datum->known)))
		return NULL;
	return datum->writer && !(from->known && datum->is_seen) ? NULL : datum->from;
}

struct datum *datum__original(struct datum *datum)
{
	for (struct datum *source; (source = datum__source(datum));)
		datum = source;
	return datum;
}

/* False if it cannot have had that number. */
static bool datum__learn(struct datum *datum, uint64_t number, uint8_t size)
{
	bool is_sure = datum->kind == DATUM_COPY || datum->kind == DATUM_SELECTED;

	if (datum->is_seen && datum->known >= size)
		return datum__agrees(datum, number, size);
	if (!datum__agrees(datum, number, size)) {
		if (datum->is_seen || datum->kind == DATUM_CONSTANT)
			return false;
		datum->known = 0;
	}
	if (datum->from &&
	    (is_sure || (!datum->writer && !datum->from->is_seen &&
			 datum__agrees(datum->from, number, MIN(size, datum->size)))) &&
	    !datum__learn(datum->from, number, MIN(size, datum->size)))
		return false;
	if (size >= datum->known) {
		datum->number = number;
		datum->known = size;
		datum->is_seen = true;
	}
	return true;
}

static struct error *rerun__forget(struct rerun *rerun, enum datum_kind kind)
{
	hashmap__cleanup(&rerun->stores);
	array__for_each(reg, rerun->arch->regs, rerun->arch->nr_regs)
		TRY(rerun__make(rerun, (struct datum){ kind, .spot = { SPOT_REG, reg->number } },
				&rerun->regs[reg->number]));
	return NULL;
}

static struct error *rerun__take_registers(struct rerun *rerun, const struct trail_step *step)
{
	const struct arch *arch = rerun->arch;

	for (size_t i = 0; i < arch->nr_regs; i++) {
		unsigned int number = arch->regs[i].number;
		struct datum **datum = &rerun->regs[number];

		if (step->lacking & REG_BIT(i))
			continue;
		if (number == arch->flags) {
			(*datum)->number = step->regs[i];
			(*datum)->known = sizeof(uint64_t);
		} else if (number != arch->pc &&
			   !datum__learn(*datum, step->regs[i], sizeof(uint64_t))) {
			TRY(rerun__make(
				rerun,
				(struct datum){ DATUM_UNKNOWN, .spot = { SPOT_REG, number } },
				datum));
			datum__learn(*datum, step->regs[i], sizeof(uint64_t));
		}
	}
	return NULL;
}

static bool rerun__locate(const struct rerun *rerun, const struct operand *operand, uint64_t *ret)
{
	static const struct datum zero = { .known = sizeof(uint64_t) };
	const struct datum *base = operand->reg == NO_REG ? NULL : rerun->regs[operand->reg];
	const struct datum *index = operand->index == NO_REG ? &zero : rerun->regs[operand->index];

	/* An address in the code is not yet that of the running program. */
	if (!base || !index || base->known < sizeof(uint64_t) || index->known < sizeof(uint64_t))
		return false;
	*ret = operand__locate(operand, base->number, index->number);
	return true;
}

static bool executed__is_given(const struct executed *call, const struct arch *arch,
			       uint64_t address)
{
	const struct datum *sp = call->uses[1].datum;
	uint64_t reach = address - sp->number < STACK_REACH ? OBJECT_REACH : 1;

	array__for_each(arg, call->args, arch->nr_arg_regs) {
		/* What an earlier call may have left in the register was not meant for this one. */
		if ((*arg)->kind != DATUM_KEPT && (*arg)->known == sizeof(uint64_t) &&
		    address - (*arg)->number < reach)
			return true;
	}
	return false;
}

/* What memory held before the instruction of @time, as far as this call knows. */
static struct datum rerun__recall(const struct rerun *rerun, uint64_t address, uint8_t size,
				  uint32_t time)
{
	struct datum datum = { DATUM_LOADED, .size = size, .address = address };
	const struct store *store = hashmap__get(&rerun->stores, address);
	uint32_t since;

	while (store && store->datum->time >= time)
		store = store->earlier;
	since = store ? store->datum->time : 0;
	for (size_t i = rerun->calls.len;
	     i-- > 0 && rerun->calls.items[i] > since && !datum.has_other_writers;) {
		const struct executed *call = rerun__at(rerun, rerun->calls.items[i]);

		if (rerun->calls.items[i] >= time ||
		    !executed__is_given(call, rerun->arch, address))
			continue;
		datum.writer = datum.writer ?: rerun->calls.items[i];
		datum.has_other_writers = call->insn != rerun__at(rerun, datum.writer)->insn;
	}
	if (store && store->size >= size) {
		datum.from = store->datum;
		datum.number = low_bits(store->datum->number, size * 8);
		datum.known = datum.writer ? 0 : MIN(size, store->datum->known);
	}
	return datum;
}

static struct error *rerun__load(struct rerun *rerun, struct use *use)
{
	const struct executed *now = vec__last(&rerun->executed);
	const struct trail_step *step = &rerun->trail->steps.items[now->step];
	const struct peek *peek = &step->copy->peeks[step->node];
	struct datum datum = { DATUM_LOADED, .size = use->operand.size };
	uint64_t address;

	if (rerun__locate(rerun, &use->operand, &address))
		datum = rerun__recall(rerun, address, datum.size, rerun__now(rerun));
	TRY(rerun__make(rerun, datum, &use->datum));
	if (peek->insn == now->insn && step->has_peeked)
		datum__learn(use->datum,
			     low_bits(step->peeked >> -peek->offset * 8, datum.size * 8),
			     datum.size);
	return NULL;
}

static struct error *rerun__read(struct rerun *rerun, const struct operand *operand,
				 struct use *ret)
{
	struct datum constant = { DATUM_CONSTANT, .number = operand->value,
				  .known = sizeof(uint64_t), .is_seen = true };

	*ret = (struct use){ .operand = *operand };
	switch (operand->kind) {
	case OPERAND_UNKNOWN:
		break;
	case OPERAND_REG:
		ret->datum = rerun->regs[operand->reg];
		break;
	case OPERAND_CONST:
		return rerun__make(rerun, constant, &ret->datum);
	case OPERAND_MEMORY:
		ret->base = operand->reg == NO_REG ? NULL : rerun->regs[operand->reg];
		return rerun__load(rerun, ret);
	}
	return NULL;
}

static struct error *rerun__write(struct rerun *rerun, const struct operand *to, struct datum datum)
{
	struct store store = { .size = to->size };

	if (to->kind == OPERAND_REG && rerun->regs[to->reg]) {
		const struct datum *old = rerun->regs[to->reg];

		/* x86 leaves the rest of the register as it was. */
		if (to->size < sizeof(uint32_t) && datum.known) {
			datum.number |= old->number & UINT64_MAX << to->size * 8;
			datum.known = MAX(to->size, old->known);
			datum.is_seen = false;
		}
		datum.spot = (struct spot){ SPOT_REG, to->reg };
		return rerun__make(rerun, datum, &rerun->regs[to->reg]);
	}
	if (to->kind != OPERAND_MEMORY || !rerun__locate(rerun, to, &datum.spot.at))
		return NULL;
	datum.spot.kind = SPOT_MEMORY;
	TRY(rerun__make(rerun, datum, &store.datum));
	store.earlier = hashmap__get(&rerun->stores, datum.spot.at);
	TRY_ALLOC(store.earlier = arena__copy(&rerun->arena, &store, 1, sizeof(store)));
	return hashmap__set(&rerun->stores, datum.spot.at, (void *)store.earlier);
}

static bool use__is_known(const struct use *use)
{
	return !use->operand.kind || (use->datum && use->datum->known >= MAX(use->operand.size, 1));
}

static struct datum action__outcome(const struct action *action, const struct use *uses)
{
	struct datum *left = uses[0].datum, *right = uses[1].datum;
	struct datum datum = { .kind = DATUM_COMPUTED };

	if (left && (action->kind == OPERATION_MOVE || action->kind == OPERATION_MOVE_SIGNED))
		datum = (struct datum){ DATUM_COPY, .from = left,
					.size = MIN(action->left.size, action->result.size),
					.is_seen = left->is_seen };
	if (left && use__is_known(&uses[0]) && use__is_known(&uses[1]) &&
	    (right || action->kind < OPERATION_ADD) &&
	    action__compute(action, left->number, right ? right->number : 0, &datum.number))
		datum.known = sizeof(uint64_t);
	datum.is_seen &= datum.known != 0;
	return datum;
}

static struct error *rerun__act(struct rerun *rerun, const struct action *action, struct use *uses)
{
	struct datum datum = { .kind = DATUM_COMPUTED };
	const struct operand *left = &action->left;

	if (action->kind != OPERATION_ADDRESS) {
		TRY(rerun__read(rerun, left, &uses[0]));
		TRY(rerun__read(rerun, &action->right, &uses[1]));
		return rerun__write(rerun, &action->result, action__outcome(action, uses));
	}
	for (size_t i = 0; i < 2 && left->kind == OPERAND_MEMORY; i++) {
		struct operand part = { OPERAND_REG, action->result.size,
					.reg = i ? left->index : left->reg };

		if (part.reg != NO_REG)
			TRY(rerun__read(rerun, &part, &uses[i]));
	}
	if (left->kind == OPERAND_MEMORY && rerun__locate(rerun, left, &datum.number) &&
	    action__compute(action, datum.number, 0, &datum.number))
		datum.known = sizeof(uint64_t);
	return rerun__write(rerun, &action->result, datum);
}

/* For an instruction that has no action, such as a test of one bit. */
static void rerun__note_inputs(const struct rerun *rerun, struct executed *now)
{
	uint64_t regs = now->meaning->regs_read & ~REG_BIT(rerun->arch->flags);

	for (size_t i = 0; i < ARRAY_SIZE(now->uses) && regs; i++, regs &= regs - 1) {
		unsigned int reg = __builtin_ctzll(regs);

		now->uses[i] = (struct use){ { OPERAND_REG, .reg = reg }, rerun->regs[reg], NULL };
	}
}

static struct error *rerun__select(struct rerun *rerun, struct executed *now)
{
	const struct selection *selection = &now->meaning->selection;
	bool holds = branch_test__holds(&selection->test, now->tested->number);
	struct action move = { OPERATION_MOVE,
			       selection->result,
			       holds ? selection->then : selection->otherwise,
			       {} };
	struct datum datum = { .kind = DATUM_COMPUTED };

	TRY(rerun__read(rerun, &move.left, &now->uses[0]));
	TRY(rerun__read(rerun, holds ? &selection->otherwise : &selection->then, &now->uses[1]));
	if (move.result.kind == OPERAND_REG && move.result.reg == rerun->arch->flags) {
		/*
		 * A conditional comparison that was not made leaves the verdict to the one before.
		 */
		datum.time = now->tested->time;
		memset(now->uses, 0, sizeof(now->uses));
		rerun__note_inputs(rerun, now);
		if (holds || !now->tested->known)
			return rerun__write(rerun, &move.result, datum);
		TRY_ALLOC(rerun->regs[move.result.reg] =
				  arena__copy(&rerun->arena, &datum, 1, sizeof(datum)));
		return NULL;
	}
	if (now->tested->known)
		datum = action__outcome(&move, (struct use[]){ now->uses[0], {} });
	datum.kind = DATUM_SELECTED;
	return rerun__write(rerun, &move.result, datum);
}

static struct error *rerun__call(struct rerun *rerun, struct executed *now)
{
	const struct arch *arch = rerun->arch;
	struct operand sp = { OPERAND_REG, sizeof(uint64_t), .reg = arch->sp };

	TRY(rerun__read(rerun, &now->meaning->target, &now->uses[0]));
	TRY(rerun__read(rerun, &sp, &now->uses[1]));
	TRY_ALLOC(now->args = arena__array(&rerun->arena, struct datum *, arch->nr_arg_regs));
	for (size_t i = 0; i < arch->nr_arg_regs; i++)
		now->args[i] = rerun->regs[arch->arg_regs[i]];
	TRY(vec__push(&rerun->calls, rerun__now(rerun)));
	if (now->meaning->doubted & REG_BIT(arch->return_reg))
		return NULL;
	return rerun__make(rerun,
			   (struct datum){ DATUM_RESULT, .spot = { SPOT_REG, arch->return_reg } },
			   &rerun->regs[arch->return_reg]);
}

static struct error *rerun__change_the_rest(struct rerun *rerun, const struct meaning *meaning)
{
	uint64_t flags = REG_BIT(rerun->arch->flags);
	uint64_t clobbered =
		meaning->clobbered | (meaning->sets_flags ? flags : meaning->doubted & flags);

	for (uint64_t left = clobbered | meaning->doubted; left; left &= left - 1) {
		struct datum datum = { DATUM_COMPUTED,
				       .spot = { SPOT_REG, __builtin_ctzll(left) } };
		struct datum **reg = &rerun->regs[datum.spot.at];

		if (!*reg)
			continue;
		if (!(clobbered & REG_BIT(datum.spot.at)))
			datum = (struct datum){
				DATUM_KEPT,	  .spot = datum.spot,	    *reg,
				sizeof(uint64_t), .number = (*reg)->number, (*reg)->known
			};
		TRY(rerun__make(rerun, datum, reg));
	}
	return NULL;
}

static struct error *rerun__execute(struct rerun *rerun, struct executed executed, bool leaves)
{
	const struct meaning *meaning = executed.meaning;
	struct executed *now;
	struct datum *flags;

	TRY(vec__push(&rerun->executed, executed));
	now = vec__last(&rerun->executed);
	if (meaning->is_conditional)
		now->tested = rerun->regs[meaning->selection.test.reg];
	else if (meaning->regs_read & REG_BIT(rerun->arch->flags))
		now->tested = rerun->regs[rerun->arch->flags];
	if (now->enters_part)
		return NULL;
	if (meaning->selects)
		TRY(rerun__select(rerun, now));
	else if (meaning->calls && (leaves || insn__is_call(now->insn)))
		TRY(rerun__call(rerun, now));
	else if (!meaning->nr_actions)
		rerun__note_inputs(rerun, now);
	for (size_t i = 0; i < meaning->nr_actions; i++)
		TRY(rerun__act(rerun, &meaning->actions[i], i ? (struct use[2]){} : now->uses));
	TRY(rerun__change_the_rest(rerun, meaning));
	flags = rerun->regs[rerun->arch->flags];
	if (meaning->sets_flags && meaning->nr_actions && now->uses[0].datum &&
	    now->uses[1].datum && use__is_known(&now->uses[0]) && use__is_known(&now->uses[1]) &&
	    action__flags(meaning->actions, rerun->arch, now->uses[0].datum->number,
			  now->uses[1].datum->number, &flags->number))
		flags->known = sizeof(uint64_t);
	return NULL;
}

static struct error *rerun__pass(struct rerun *rerun, const struct trail_step *step)
{
	const struct block_node *node = trail_step__node(step);
	const struct insn *first = &step->copy->body->code->insns[node->first_insn];
	bool is_last = step == vec__last(&rerun->trail->steps);
	uint32_t number = step - rerun->trail->steps.items;

	if (step->follows_gap || !number)
		TRY(rerun__forget(rerun, step->follows_gap ? DATUM_UNKNOWN : DATUM_ARGUMENT));
	rerun->starts[number].time = rerun->executed.len;
	memcpy(rerun->starts[number].regs, rerun->regs, sizeof(rerun->regs));
	array__for_each(insn, first, node->nr_insns) {
		struct executed executed = { insn, .step = number };
		bool ends_node = insn == first + node->nr_insns - 1;

		if (step->is_seen && insn->addr.v == node->probed_at.v)
			TRY(rerun__take_registers(rerun, step));
		TRY(decider__meaning(rerun->decider, step->copy->body, insn, &executed.meaning));
		executed.enters_part = ends_node && !is_last && step[1].copy->is_part &&
				       step[1].copy->start.v == insn->target.v;
		TRY(rerun__execute(rerun, executed, ends_node && is_last));
	}
	return NULL;
}

struct error *rerun__run(struct rerun *rerun)
{
	const struct trail *trail = rerun->trail;

	rerun->arch = trail->steps.items->copy->probe->binary->arch;
	TRY_ALLOC(rerun->starts =
			  arena__array(&rerun->arena, struct step_start, trail->steps.len + 1));
	TRY(vec__push(&rerun->executed, (struct executed){}));
	vec__for_each(step, &trail->steps)
		TRY(rerun__pass(rerun, step));
	rerun->starts[trail->steps.len].time = rerun->executed.len;
	return NULL;
}

struct error *rerun__find(struct rerun *rerun, const struct lead *lead, struct datum **ret)
{
	const struct arch *arch = rerun->arch;

	*ret = NULL;
	if (lead->spot.kind == SPOT_MEMORY) {
		TRY(rerun__make(rerun, rerun__recall(rerun, lead->spot.at, lead->size, lead->time),
				ret));
		(*ret)->time = MIN(lead->time, (*ret)->time);
	} else if (lead->time == AT_THE_END) {
		*ret = rerun->regs[lead->spot.at];
	}
	for (size_t i = 0; !*ret && lead->spot.kind == SPOT_REG && i < arch->nr_arg_regs; i++) {
		if (arch->arg_regs[i] == lead->spot.at)
			*ret = rerun__at(rerun, lead->time)->args[i];
	}
	if (*ret && lead->has_number && !datum__learn(*ret, lead->number, lead->size))
		*ret = NULL;
	return NULL;
}

#include "probe/place/draft.h"

#include "probe/safety/displace.h"
#include "probe/safety/safety.h"

/* How many instructions away a probe may stand from one that is refused. */
#define MAX_MOVE 6

struct draft draft__start(struct arena *arena, const struct place *place)
{
	return (struct draft){
		.arena = arena,
		.place = *place,
		.code = place->body ? place->body->code : NULL,
		.insn = place->insn,
		.site = {
			.role = place->role,
			.is_return_probe = place->is_return_probe,
			.is_tail_call = place->is_tail_call,
			.semaphore = place->semaphore,
			.reason = place->reason,
		},
	};
}

static struct error *draft__cross(struct draft *draft, const struct insn *insn,
				  enum direction direction, bool *lost)
{
	struct arena *arena = draft->arena;
	struct plan_site *site = &draft->site;

	TRY_ALLOC(site->args = arena__copy(arena, site->args, site->nr_args, sizeof(*site->args)));
	array__for_each(arg, site->args, site->nr_args)
		TRY(plan_arg__carry(arg, draft->code, insn, direction, arena, lost));
	if (site->guard) {
		TRY(expr__carry(&site->guard, draft->code, insn, direction, arena));
		*lost |= !site->guard;
	}
	if (site->frame) {
		TRY(expr__carry(&site->frame, draft->code, insn, direction, arena));
		*lost |= !site->frame;
	}
	draft->insn = direction == FORWARDS ? insn + 1 : insn;
	return NULL;
}

static struct error *draft__go_to_edge(struct draft *draft)
{
	const struct place *place = &draft->place;
	bool lost = false;

	if (place->edge) {
		while (draft->insn !=
		       block__first(draft->code, code__block_of(draft->code, draft->insn)))
			TRY(draft__cross(draft, draft->insn - 1, BACKWARDS, &lost));
		TRY(draft__cross(draft, place->edge, BACKWARDS, &lost));
	}
	if (place->guard)
		TRY_ALLOC(draft->site.guard =
				  branch__guard(draft->code, draft->insn,
						place->guard == GUARD_TAKEN, draft->arena));
	return NULL;
}

/* Moves one instruction within the block; *@stuck if that would change what the probe sees. */
static struct error *draft__step(struct draft *draft, enum direction direction, bool *stuck)
{
	const struct block *block = code__block_of(draft->code, draft->insn);
	const struct insn *crossed = direction == FORWARDS ? draft->insn : draft->insn - 1;

	*stuck |= draft->insn == (direction == FORWARDS ? block__last : block__first)(draft->code,
										      block) ||
		  crossed->flow != FLOW_NEXT;
	return *stuck ? NULL : draft__cross(draft, crossed, direction, stuck);
}

/* Padding that is a block of its own runs just when the one edge into it is taken. */
static struct error *draft__try_only_edge(struct draft *draft)
{
	const struct block *block = code__block_of(draft->code, draft->insn);
	struct draft try = *draft;

	if (block->nr_preds != 1 || try.place.edge || try.site.guard ||
	    try.place.role == ROLE_BLOCK || !place__move_to_edge(&try.place, block->preds))
		return NULL;
	TRY(draft__go_to_edge(&try));
	TRY(safety__check(draft->code, try.insn, &try.site.reason));
	if (!try.site.reason)
		*draft = try;
	return NULL;
}

/* An offset, an address or a marker names one instruction. A nop changes nothing, though. */
static bool draft__may_move(const struct draft *draft)
{
	return !draft->place.is_return_probe &&
	       (draft->place.role != ROLE_LINE || draft->place.has_own_line ||
		draft->site.reason == REFUSAL_RED_ZONE);
}

static struct error *draft__make_safe(struct draft *draft)
{
	struct draft tries[] = { [BACKWARDS] = *draft, [FORWARDS] = *draft };
	bool stuck[] = { [BACKWARDS] = false, [FORWARDS] = false };

	TRY(safety__check(draft->code, draft->insn, &draft->site.reason));
	if (!draft->site.reason || !draft__may_move(draft))
		return NULL;
	for (int distance = 0; distance < 2 * MAX_MOVE; distance++) {
		enum direction direction = distance % 2 ? BACKWARDS : FORWARDS;
		struct draft *try = &tries[direction];

		TRY(draft__step(try, direction, &stuck[direction]));
		if (stuck[direction])
			continue;
		TRY(safety__check(draft->code, try->insn, &try->site.reason));
		if (!try->site.reason) {
			*draft = *try;
			return NULL;
		}
	}
	return draft->site.reason == REFUSAL_RED_ZONE ? draft__try_only_edge(draft) : NULL;
}

struct error *draft__settle(struct draft *draft)
{
	if (draft->site.reason || !draft->code)
		return NULL;
	TRY(draft__go_to_edge(draft));
	return draft__make_safe(draft);
}

struct error *place__find_refusal(const struct place *place, enum refusal *ret)
{
	SCOPED(arena) struct arena arena = {};
	struct draft draft = draft__start(&arena, place);

	TRY(draft__settle(&draft));
	*ret = draft.site.reason;
	return NULL;
}

struct error *place__judge(const struct place *place, enum refusal *ret, struct doubt *doubt,
			   struct arena *arena)
{
	TRY(place__find_refusal(place, ret));
	if (!*ret)
		doubt__add(doubt, place->doubt);
	return doubt__add_skipped(
		doubt, *ret, (struct waypoint){ place->instant.addr, place->file, place->line },
		arena);
}

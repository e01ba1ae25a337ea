#include "probe/place/extent.h"

#include "lib/search.h"
#include "probe/place/entries.h"

enum {
	IS_ENTRY = 1 << 0,	/* each arrival starts a call */
	IS_EDGE_ENTRY = 1 << 1, /* only arrivals by some edges do */
	IS_RUNNING = 1 << 2,	/* reached from an entry */
	IS_AHEAD = 1 << 3,	/* code of the copy is still to come, before it is entered again */
	IS_SHARED = 1 << 4,	/* also reached when no call is under way */
};

struct insn_stack {
	VEC_FIELDS(const struct insn *);
};

void extent__cleanup(struct extent *extent)
{
	free(extent->flags);
	vec__cleanup(&extent->entries);
	vec__cleanup(&extent->ahead);
}

static uint8_t *extent__flags(const struct extent *extent, const struct insn *insn)
{
	return &extent->flags[insn - extent->code->insns];
}

bool extent__holds(const struct extent *extent, const struct insn *insn)
{
	return (*extent__flags(extent, insn) & (IS_RUNNING | IS_AHEAD | IS_SHARED)) ==
	       (IS_RUNNING | IS_AHEAD);
}

bool extent__shares(const struct extent *extent, const struct insn *insn)
{
	return (*extent__flags(extent, insn) & (IS_AHEAD | IS_SHARED)) == (IS_AHEAD | IS_SHARED);
}

const struct insn *entry__target(const struct place *entry)
{
	const struct code *code = entry->body->code;

	return entry->edge ? block__first(code, code__block_of(code, entry->insn)) : entry->insn;
}

bool extent__is_entered(const struct extent *extent, const struct insn *from, const struct insn *to)
{
	if (!(*extent__flags(extent, to) & IS_EDGE_ENTRY))
		return *extent__flags(extent, to) & IS_ENTRY;
	vec__for_each(entry, &extent->entries) {
		if ((!entry->edge || entry->edge == from) && entry__target(entry) == to)
			return true;
	}
	return false;
}

bool extent__is_left(const struct extent *extent, const struct insn *from, const struct insn *to)
{
	return extent__holds(extent, from) &&
	       (!extent__holds(extent, to) || extent__is_entered(extent, from, to));
}

/* The other flags mean something only together with IS_AHEAD, which keeps them near the copy. */
static struct error *extent__mark(struct extent *extent, const struct insn *insn, uint8_t flag,
				  struct insn_stack *pending)
{
	uint8_t *flags = extent__flags(extent, insn);

	if (*flags & flag || !((*flags | flag) & IS_AHEAD))
		return NULL;
	*flags |= flag;
	if (flag == IS_AHEAD)
		TRY(vec__push(&extent->ahead, insn - extent->code->insns));
	return vec__push(pending, insn);
}

/* Code of the copy that was moved up would otherwise draw in all that comes before it. */
static bool extent__precedes_calls(const struct extent *extent, const struct insn *insn)
{
	vec__for_each(entry, &extent->entries) {
		if (dominators__may_lead(&extent->body->dominators, entry__target(entry), insn))
			return false;
	}
	return extent->body->dominators.parent[insn->block] != NO_BLOCK;
}

/* Spreads @flag from the pending instructions, but never across an entry. */
static struct error *extent__spread(struct extent *extent, uint8_t flag, struct insn_stack *pending)
{
	const struct code *code = extent->code;
	bool backwards = flag == IS_AHEAD;

	while (pending->len) {
		const struct insn *insn = pending->items[--pending->len];
		const struct block *block = code__block_of(code, insn);
		bool at_end = insn == (backwards ? block__first : block__last)(code, block);
		size_t nr_next = !at_end ? 1 : backwards ? block->nr_preds : block->nr_succs;

		if (backwards && extent__precedes_calls(extent, insn))
			continue;
		for (size_t i = 0; i < nr_next; i++) {
			const struct insn *next;

			if (!at_end)
				next = backwards ? insn - 1 : insn + 1;
			else if (backwards)
				next = block__last(code, &code->blocks[block->preds[i].block]);
			else
				next = block__first(code, &code->blocks[block->succs[i].block]);
			if (!extent__is_entered(extent, backwards ? next : insn,
						backwards ? insn : next))
				TRY(extent__mark(extent, next, flag, pending));
		}
	}
	return NULL;
}

static struct error *extent__find_ahead(struct extent *extent)
{
	const struct scope *scope = &extent->instance->scope;
	const struct code *code = extent->code;
	SCOPED(vec) struct insn_stack pending = {};

	array__for_each(range, scope->ranges, scope->nr_ranges) {
		for (size_t at = PARTITION_POINT(i, code->nr_insns,
						 code->insns[i].addr.v < range->start.v);
		     at < code->nr_insns && code->insns[at].addr.v < range->end.v; at++) {
			if (!code->insns[at].is_nop)
				TRY(extent__mark(extent, &code->insns[at], IS_AHEAD, &pending));
		}
	}
	TRY(extent__spread(extent, IS_AHEAD, &pending));
	return NULL;
}

static struct error *extent__measure_inlined(struct extent *extent)
{
	const struct code *code = extent->code;
	const struct insn *start = block__first(code, &code->blocks[code->entry_block]);
	SCOPED(vec) struct insn_stack pending = {};

	TRY(body__find_dominators(extent->body));
	vec__for_each(entry, &extent->entries)
		*extent__flags(extent, entry__target(entry)) |=
			entry->edge ? IS_EDGE_ENTRY : IS_ENTRY;
	TRY(extent__find_ahead(extent));
	vec__for_each(entry, &extent->entries)
		TRY(extent__mark(extent, entry__target(entry), IS_RUNNING, &pending));
	TRY(extent__spread(extent, IS_RUNNING, &pending));
	vec__for_each(number, &extent->ahead) {
		const struct insn *insn = &code->insns[*number];

		if (insn == start ? !(extent->flags[*number] & IS_ENTRY) :
				    extent__precedes_calls(extent, insn))
			TRY(extent__mark(extent, insn, IS_SHARED, &pending));
	}
	return extent__spread(extent, IS_SHARED, &pending);
}

/* A jump to a body's first instruction is a loop, so no step inside it starts a call. */
static void extent__measure_body(struct extent *extent)
{
	const struct code *code = extent->code;

	array__for_each(insn, code->insns, code->nr_insns) {
		const struct block *block = code__block_of(code, insn);

		if (block->reachable || (code->incomplete && !block->is_padding))
			*extent__flags(extent, insn) = IS_RUNNING | IS_AHEAD;
	}
}

struct error *extent__init(struct extent *extent, struct body *body, struct instance *instance)
{
	bool is_inlined = instance && instance->caller;

	*extent = (struct extent){ .body = body, .instance = instance };
	TRY(entries__find(body, instance, &extent->entries));
	vec__for_each(entry, &extent->entries) {
		if (!is_inlined && entry->reason == REFUSAL_LOOP_HEAD)
			entry->reason = REFUSAL_NONE;
		extent->reason = extent->reason ?: entry->reason;
	}
	if (extent->reason)
		return NULL;
	TRY(body__read_lines(body));
	extent->code = body->code;
	extent->is_uncertain = body->code->incomplete;
	TRY_ALLOC(extent->flags = calloc(body->code->nr_insns, sizeof(*extent->flags)));
	if (is_inlined)
		return extent__measure_inlined(extent);
	extent__measure_body(extent);
	return NULL;
}
